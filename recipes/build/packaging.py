"""Makes what agents wrote into packages that import in the repository as they did in the build."""

import posixpath
import re
from pathlib import PurePosixPath

from recipes.files import Files
from recipes.layout import BUILT_MARK, Layout

_IMPORT_PATH = f"""\
import os
import sys
from pathlib import Path

{BUILT_MARK}
for folder in {{folders}}:
    place = str((Path(__file__).parent / folder).resolve())
    sys.path.append(place)
    inherited = filter(None, [os.environ.get("PYTHONPATH"), place])
    os.environ["PYTHONPATH"] = os.pathsep.join(inherited)
"""


def as_package(files: Files, folder: str) -> Files:
    """With an __init__.py, test files of different recipes can share a name."""
    return {f"{folder}/__init__.py": "", **files} if files else {}


def with_import_path(visible: Files, held_out: Files, layout: Layout) -> Files:
    """The visible tests, whose __init__.py finds the source, and any helper imported by its bare name."""
    tests, path = visible | held_out, f"{layout.tests_dir}/__init__.py"
    helpers = [each for each in (layout.tests_dir, layout.holdout_dir) if _has_bare_import(tests, each)]
    needed = [posixpath.dirname(layout.source_dir) or ".", *helpers]
    names = ", ".join(f'"{posixpath.relpath(each, layout.tests_dir)}"' for each in needed)
    own, lines = visible[path].strip(), _IMPORT_PATH.format(folders=f"[{names}]")
    return visible if lines.strip() in own else visible | {path: f"{own}\n\n{lines}".lstrip()}


def _has_bare_import(tests: Files, folder: str) -> bool:
    inside = (path.removeprefix(f"{folder}/") for path in tests if path.startswith(f"{folder}/"))
    modules = {PurePosixPath(path).parts[0].removesuffix(".py") for path in inside}
    imported = re.findall(r"^[ \t]*(?:from|import) +(\w+)", "\n".join(tests.values()), re.MULTILINE)
    return not modules.isdisjoint(imported)
