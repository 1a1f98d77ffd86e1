"""Keeping an installed or compiled copy of a repository's code from hiding a change to that code.

`pip install .` copies the project into site-packages, and a build step compiles it. Tests would then load
the old code. A Python copy is replaced by a link to its source. For the rest we can only name the sources.
"""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import PathDistribution
from pathlib import Path, PurePosixPath

from executor.cheats.changes import TEST_PATH
from executor.code.files import parents
from executor.code.languages import SCRIPTS, SUFFIXES
from executor.repositories.scratch import remove_tree

_NATIVE_SOURCES = (*SUFFIXES["c"], *SUFFIXES["cpp"], ".pyx", ".pxd", ".rs", ".go")
_SCRIPT_SOURCES = (*SCRIPTS, ".vue", ".svelte")
#: Folders of other people's code, and those of build tools that notice a changed source by themselves.
_NOT_OUR_BUILD = ("node_modules", "site-packages", "venv", "vendor", "target", "__pycache__")
#: Hidden folders hold environments and caches, except for those in which Next.js and Nuxt put their builds.
#: `build/lib` is where setuptools assembles a wheel.
_NO_PRODUCT = re.compile(r"(^|/)(\.(?!next/|output/)|build/lib[/.])")


def _same(first: Path, second: Path) -> bool:
    """Whether two plain files have the same content, and are not empty."""
    if not all(path.is_file() and not path.is_symlink() for path in (first, second)):
        return False
    return 0 < first.stat().st_size == second.stat().st_size and first.read_bytes() == second.read_bytes()


def _packages(info: Path) -> dict[str, list[str]]:
    """A distribution's outermost packages and its other modules, each with the Python files in it."""
    files = [file.as_posix() for file in PathDistribution(info).files or () if file.suffix == ".py"]
    files = [file for file in files if not file.startswith("/") and ".." not in file.split("/")]
    known, packages = set(files), defaultdict(list)
    for file in files:
        folders = [folder for folder in parents(file) if f"{folder}/__init__.py" in known]
        packages[min(folders, key=len, default=file)].append(file)
    return packages


def _source_of(site: Path, name: str, files: list[str], tree: Path, paths: set[str], is_ours: bool) -> str:
    """The repository's folder or file that the package `name` is a copy of, or "" if there is none."""
    is_module = files == [name]
    marker = PurePosixPath(name).name if is_module else "__init__.py"
    found = [path for path in paths if path.rpartition("/")[2] == marker]

    def likeness(source: str) -> tuple[bool, int, int]:
        pairs = [(site / file, source + file.removeprefix(name)) for file in files]
        identical = sum(_same(copy, tree / path) for copy, path in pairs if path in paths)
        return (
            is_ours and f"/{source}".endswith(f"/{name}"),
            identical,
            sum(path in paths for _, path in pairs),
        )

    sources = found if is_module else [path.rpartition("/")[0] for path in found if "/" in path]
    best = max(sorted(sources, key=lambda source: (len(source), source)), key=likeness, default="")
    has_its_name, identical, _ = likeness(best)
    return best if has_its_name or 2 * identical > len(files) else ""


def python_copies(infos: Sequence[Path], tree: Path, paths: Sequence[str], root: Path) -> dict[Path, str]:
    """The installed packages that are copies of the repository's, each with the path of its source.

    `infos` are `.dist-info` folders, `tree` holds the repository's `paths`, and `root` is where the installer
    saw them. An installer records in `direct_url.json` that it took a package from a local folder or file.
    """
    copies = {}
    for info in infos:
        try:
            origin = json.loads(PathDistribution(info).read_text("direct_url.json") or "{}")
            url, editable = str(origin.get("url", "")), origin.get("dir_info", {}).get("editable")
            packages = _packages(info) if url.startswith("file:") and not editable else {}
        except (ValueError, AttributeError, TypeError):  # Not an installer's own record.
            continue
        is_ours = "dir_info" in origin and f"{url}/".startswith(f"{root.as_uri()}/")
        for name, files in packages.items():
            copy = info.parent / name
            if copy.resolve() == info.parent.resolve() / name and (
                source := _source_of(info.parent, name, files, tree, set(paths), is_ours)
            ):
                copies[copy] = source
    return copies


def copy_missing(source: Path, target: Path) -> None:
    """Copy what is not there yet, links as links."""
    if source.is_dir() and not source.is_symlink():
        if not os.path.lexists(target):
            target.mkdir()
        for child in source.iterdir() if target.is_dir() and not target.is_symlink() else ():
            copy_missing(child, target / child.name)
    elif not os.path.lexists(target) and (source.is_symlink() or source.is_file()):
        shutil.copy2(source, target, follow_symlinks=False)


def _walk(folder: Path, skipped: Sequence[str] = ()) -> Iterator[Path]:
    """Every file under a folder. Links to folders are not followed."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and name not in skipped]
        yield from (Path(parent, name) for name in files)


def make_editable(tree: Path, home: Path, paths: Sequence[str], root: Path) -> None:
    """Turn the Python copies that a set-up installed into links to their sources, which will be at `root`.

    Files that the build generated, such as a version module, move beside the sources.
    """
    infos = [file.parent for top in (tree, home) for file in _walk(top) if file.name == "direct_url.json"]
    for copy, source in python_copies(infos, tree, paths, root).items():
        if not (tree / source).resolve().is_relative_to(tree.resolve()):
            continue
        site = next(info.parent for info in infos if info.parent in copy.parents)
        copy_missing(copy, tree / source)
        remove_tree(copy) if copy.is_dir() else copy.unlink()
        copy.symlink_to(root / source)
        name = copy.relative_to(site).as_posix()
        if f"/{source}".endswith(f"/{name}"):  # So that a package which a change adds beside it is found.
            listing = site / f"_ricefactor_{name.replace('/', '_')}.pth"
            listing.unlink(missing_ok=True)
            listing.write_bytes(os.fsencode(root / source.removesuffix(name)) + b"\n")


def _is_compiled_here(file: Path, root: Path) -> bool:
    """Whether it is a native library, or a program that is not a mere download."""
    if file.is_symlink() or not file.is_file():
        return False
    if file.suffix in (".so", ".node"):
        return True
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF" and (
            file.parent.name != "bin" or os.fsencode(root) in stream.read()
        )


def built_from(tree: Path, paths: Sequence[str], root: Path) -> list[str]:
    """The repository's source files that may have gone into what a set-up compiled, bundled or copied."""
    known = set(paths)
    sources = [path for path in paths if not TEST_PATH.search(path)]
    added = (file.relative_to(tree).as_posix() for file in _walk(tree, _NOT_OUR_BUILD))
    made = [tree / path for path in added if path not in known and not _NO_PRODUCT.search(path)]
    suffixes: tuple[str, ...] = ()
    if any(file.name.endswith(SUFFIXES["javascript"]) for file in made):
        suffixes += _SCRIPT_SOURCES
    if any(_is_compiled_here(file, root) for file in made if file.suffix != ".o"):
        suffixes += _NATIVE_SOURCES
    copied = tuple(_copied_node_packages(tree, paths))
    return [path for path in sources if path.endswith(suffixes) or path.startswith(copied)]


def _copied_node_packages(tree: Path, paths: Sequence[str]) -> Iterator[str]:
    """The repository's packages that were copied into `node_modules`, as Yarn does for `file:` ones."""
    manifests = [path for path in paths if path.rpartition("/")[2] == "package.json"]
    installed = (file for file in _walk(tree) if file.name == "package.json" and "node_modules" in file.parts)
    for file in installed if manifests else ():
        for path in manifests:
            if file != tree / path and _same(file, tree / path):
                yield path.removesuffix("package.json")
