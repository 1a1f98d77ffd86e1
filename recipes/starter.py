"""Writes a small recipe that builds as it is, to be edited into a real one."""

import json
from pathlib import Path

from recipes.errors import RecipeError
from recipes.files import write_files

_REQUIREMENTS = """\
# {name} requirements

## Purpose

Greet people by name. Replace this with what your package is for.

## Functional Requirements

<!-- One bullet for each requirement: an id, a keyword in capitals, and something a test can check. -->

- **FR-001**: `greet(name)` MUST return `Hello, <name>!`.
- **FR-002**: `greet` MUST raise `ValueError` when the name is empty or only spaces.
- **FR-003**: `greet` SHOULD ignore spaces around the name.

## Non-Functional Requirements

- **NFR-001**: Every public function MUST have type hints and a docstring.
"""

_DESIGN = """\
# {name} design

## Architecture

One module of pure functions. Say here how the package is to be built; the tests use the names you give.

## Components

### greeting

- `greet(name: str) -> str`, importable from the package itself.
"""


def write_starter(folder: Path) -> list[Path]:
    """Creates the three files in `folder`, and never overwrites one."""
    name = folder.resolve().name
    manifest = {
        "name": name,
        "version": "0.1.0",
        "dependencies": [],
        "python_dependencies": [],
        "components": [{"name": "greeting"}],
    }
    files = {
        "requirements.md": _REQUIREMENTS.format(name=name),
        "design.md": _DESIGN.format(name=name),
        "components.json": json.dumps(manifest, indent=2, ensure_ascii=False) + "\n",
    }
    if taken := [file for file in files if (folder / file).exists()]:
        raise RecipeError(f"{folder}: already holds {', '.join(taken)}; nothing was written")
    try:
        write_files(folder, files)
    except OSError as error:
        raise RecipeError(f"{folder}: cannot be written: {error.strerror}") from error
    return [folder / file for file in files]
