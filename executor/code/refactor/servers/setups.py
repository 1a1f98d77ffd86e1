"""What each server is given, and how it is kept from running the repository's code or using the network."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from executor.code.languages import SCRIPTS
from executor.code.refactor.cargo import crates
from executor.code.refactor.draft import Draft
from executor.code.refactor.servers.catalog import GOPLS, TYPESCRIPT, Server, rust_library, search_path


@dataclass(frozen=True)
class Setup:
    """`suffixes` are the only files copied for the server; `settings` are its options."""

    suffixes: tuple[str, ...]
    settings: dict[str, Any]
    environment: dict[str, str] = field(default_factory=dict)


def setup_for(server: Server, program: Path, draft: Draft, copy: Path) -> Setup:
    """Prepare `copy`, the folder that the server will see, and say how to start it."""
    if server is TYPESCRIPT:
        return _typescript(draft, copy)
    return _go(draft) if server is GOPLS else _rust(program, draft, copy)


def _typescript(draft: Draft, copy: Path) -> Setup:
    for manifest in draft.paths(("package.json",)):
        installed = Path(manifest).with_name("node_modules")
        _link_packages(draft.tree.root.resolve(), installed, copy)
    settings = {
        "runExternalCode": False,
        "disableAutomaticTypeAcquisition": True,
        "tsserver": {"automaticTypeAcquisition": {"enabled": False}},
    }
    return Setup((*SCRIPTS, ".json"), settings, {"PATH": os.pathsep.join(search_path(draft.tree.root))})


def _link_packages(root: Path, folder: Path, copy: Path) -> None:
    """Let the server read installed packages' types. A draft's own packages lead to their copies."""
    if not (root / folder).is_dir():
        return
    (copy / folder).mkdir(parents=True, exist_ok=True)
    for entry in (root / folder).iterdir():
        if entry.name.startswith("@"):
            _link_packages(root, folder / entry.name, copy)
        elif not entry.name.startswith("."):
            real = entry.resolve()
            is_own = real.is_relative_to(root) and "node_modules" not in real.relative_to(root).parts
            (copy / folder / entry.name).symlink_to(copy / real.relative_to(root) if is_own else real)


def _go(draft: Draft) -> Setup:
    home = Path.home()
    cache = os.environ.get("XDG_CACHE_HOME") or str(home / ".cache")
    environment = {
        "PATH": os.pathsep.join(search_path(draft.tree.root)),
        "XDG_CACHE_HOME": cache,
        "GOPATH": os.environ.get("GOPATH", str(home / "go")),
        "GOMODCACHE": os.environ.get("GOMODCACHE", ""),
        "GOENV": "off",
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "GOVCS": "*:off",
        "GOFLAGS": "-buildvcs=false",
        "CGO_ENABLED": "0",
        # The value that the telemetry library gives its own children, so that none is started.
        "GO_TELEMETRY_CHILD": "2",
    }
    settings = {"pullDiagnostics": True, "staticcheck": False, "diagnosticsTrigger": "Save"}
    return Setup((".go", "go.mod", "go.sum", "go.work", "vendor/modules.txt"), settings, environment)


def _rust(program: Path, draft: Draft, copy: Path) -> Setup:
    """Describe the crates ourselves. With nothing on PATH, neither cargo nor rustc can be started."""
    found = crates(draft)
    index = {crate.root: position for position, crate in enumerate(found)}
    system = ["unix", 'target_family="unix"', 'target_os="linux"', 'target_pointer_width="64"']
    described = [
        {
            "root_module": str(copy / crate.root),
            "edition": crate.edition,
            "deps": [{"crate": index[root], "name": name} for name, root in crate.uses.items()],
            "cfg": ["test", "debug_assertions", *system, *(f'feature="{name}"' for name in crate.features)],
            "is_draft_member": True,
            "source": {"include_dirs": [str(copy)], "exclude_dirs": []},
        }
        for crate in found
    ]
    project = copy / "rust-project.json"
    project.write_text(json.dumps({"sysroot_src": str(rust_library(program)), "crates": described}))
    settings = {
        "linkedProjects": [str(project)],
        "cargo": {"buildScripts": {"enable": False}, "sysroot": None},
        "procMacro": {"enable": False},
        "checkOnSave": False,
        "cachePriming": {"enable": False},
        "diagnostics": {"enable": False},
        "files": {"watcher": "client"},
    }
    return Setup((".rs",), settings, {"PATH": str(copy.parent / "nothing")})
