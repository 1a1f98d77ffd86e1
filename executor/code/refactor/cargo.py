"""A repository's Rust crates, read from its manifests. Cargo is never run: it would run build scripts."""

import posixpath
import re
import tomllib
from dataclasses import dataclass
from typing import Any

from executor.code.refactor.draft import Draft
from executor.code.refactor.errors import UnsafeRefactorError

_AUTOMATIC = re.compile(r"src/main\.rs|build\.rs|(src/bin|tests|examples|benches)/([^/]+|[^/]+/main)\.rs")
_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")


@dataclass(frozen=True)
class Crate:
    """A compilation root. `uses` maps the names of the repository's libraries to their root files."""

    root: str
    edition: str
    features: tuple[str, ...]
    uses: dict[str, str]


def crates(draft: Draft) -> list[Crate]:
    """Every library, program, test, example and benchmark."""
    manifests = {posixpath.dirname(path): _manifest(draft, path) for path in draft.paths(("Cargo.toml",))}
    shared = [manifest["workspace"] for manifest in manifests.values() if "workspace" in manifest]
    packages = {folder: manifest for folder, manifest in manifests.items() if "package" in manifest}
    libraries = {}
    for folder, manifest in packages.items():
        name, library = manifest["package"].get("name", ""), manifest.get("lib", {})
        if draft.exists(root := _join(folder, library.get("path", "src/lib.rs"))):
            libraries[name] = (library.get("name", name).replace("-", "_"), root)
    sources = draft.paths((".rs",))
    found = []
    for folder, manifest in packages.items():
        edition = manifest["package"].get("edition", "2015")
        if not isinstance(edition, str):
            edition = shared[0].get("package", {}).get("edition", "2021") if shared else "2021"
        features, uses = tuple(manifest.get("features", {})), _dependencies(manifest, libraries)
        if own := libraries.get(manifest["package"].get("name")):
            found.append(Crate(own[1], edition, features, uses))
            uses = uses | dict([own])
        found += [Crate(root, edition, features, uses) for root in _other_roots(folder, manifest, sources)]
    loose = [path for path in sources if posixpath.basename(path) in ("lib.rs", "main.rs")]
    return found or [Crate(root, "2021", (), {}) for root in loose]


def _manifest(draft: Draft, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(draft.text(path).decode())
    except tomllib.TOMLDecodeError as error:
        raise UnsafeRefactorError(f"{path} cannot be read: {error}") from error


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _dependencies(manifest: dict[str, Any], libraries: dict[str, tuple[str, str]]) -> dict[str, str]:
    sections = [manifest, *manifest.get("target", {}).values()]
    wanted = [entry for section in sections for table in _TABLES for entry in section.get(table, {}).items()]
    uses = {}
    for key, details in wanted:
        package = details.get("package", key) if isinstance(details, dict) else key
        if package in libraries and package != manifest["package"].get("name"):
            name, root = libraries[package]
            uses[name if package == key else key.replace("-", "_")] = root
    return uses


def _other_roots(folder: str, manifest: dict[str, Any], sources: list[str]) -> list[str]:
    targets = [target for kind in ("bin", "test", "example", "bench") for target in manifest.get(kind, [])]
    named = {_join(folder, target["path"]) for target in targets if "path" in target}
    prefix = f"{folder}/" if folder else ""
    return [
        path
        for path in sources
        if path in named or (path.startswith(prefix) and _AUTOMATIC.fullmatch(path[len(prefix) :]))
    ]
