# Which refactor operations work in which language. Only `true` allows one.
# A repository overrides entries in tools/registry/capability_registry.yaml.
languages:
  python:
    operations:
      move_file: true
      rename_symbol: true
      extract_interface: true
      enforce_dependency: true
  javascript:
    operations:
      move_file: true
      rename_symbol: true
      extract_interface: false
      enforce_dependency: false
  typescript:
    operations:
      move_file: true
      rename_symbol: true
      extract_interface: false
      enforce_dependency: false
  go:
    operations:
      move_file: true
      rename_symbol: true
      extract_interface: false
      enforce_dependency: false
  rust:
    operations:
      move_file: true
      rename_symbol: true
      extract_interface: false
      enforce_dependency: false
