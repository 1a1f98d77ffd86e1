"""Find the folders that a sandbox must show for the programs on PATH to work, and no others."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store")

# /etc also holds keys and passwords, so it is shown piece by piece.
ETC = (
    "alternatives", "ca-certificates", "crypto-policies", "fonts", "group", "hosts", "java*", "ld.so.*",
    "localtime", "mime.types", "nsswitch.conf", "os-release", "passwd", "perl", "php", "pki/ca-trust",
    "pki/tls/certs", "protocols", "python3*", "resolv.conf", "services", "ssl/cert.pem", "ssl/certs",
    "ssl/openssl.cnf", "maven/m2.conf", "maven/logging", "maven/toolchains.xml", "ant", "clang*", "R",
    "ImageMagick*", "texmf", "timezone", "locale.alias", "magic", "ruby*", "mono", "erlang", "ghc",
)  # fmt: skip

# Version managers, whose shims need the whole folder.
MANAGERS = {".pyenv", ".rbenv", ".nodenv", ".goenv", ".nvm", ".asdf", ".volta", ".sdkman", "mise", "fnm"}

# Installed compilers and downloaded packages. Their neighbours, such as .cargo/credentials.toml, stay hidden.
UNDER_HOME = (".rustup", ".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".tool-versions")

# Variables that only say where a toolchain is, or which version to use.
LOCATIONS = ("PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "GOROOT", "GOMODCACHE", "JAVA_HOME", "ASDF_DATA_DIR")
VERSIONS = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")

# A folder with one of these is an installation, and holds nothing else.
INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/node_modules", "lib/jvm.cfg", "Cellar")


def _is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM)


def _installation(folder: Path) -> Iterator[Path]:
    """The folders that the programs in `folder` need."""
    yield folder
    yield from (parent for parent in folder.parents if parent.name in (*MANAGERS, "node_modules"))
    prefix = folder.parent
    if folder.name != "bin":
        return
    if prefix.name != ".local" and any(os.path.exists(prefix / mark) for mark in INSTALLATION_MARKS):
        yield prefix
    else:
        yield from (prefix / name for name in ("lib", "lib64", "libexec", "include"))


def _link_targets(folder: Path) -> set[Path]:
    """The folders that links in `folder` lead through, as a virtual environment's do to its interpreter."""
    targets = set()
    try:
        with os.scandir(folder) as entries:
            links = [Path(entry.path) for entry in entries if entry.is_symlink()]
    except OSError:
        return set()
    for link in links:
        for target in (Path(os.path.normpath(folder / link.readlink())), Path(os.path.realpath(link))):
            if os.path.isfile(target):
                targets.add(target.parent)
    return targets


def folders_for(programs: list[Path]) -> set[Path]:
    """What the programs in these folders need, beyond the system's own folders."""
    own = {folder for folder in programs if folder.is_absolute() and not _is_system(folder)}
    own |= {target for folder in own for target in _link_targets(folder)}
    needed = {path for folder in own if not _is_system(folder) for path in _installation(folder)}
    return {path for path in needed if _may_show(path)}


def _may_show(path: Path) -> bool:
    """Whether a folder may be mounted. A careless PATH entry must not expose the home folder or /tmp."""
    real = Path(os.path.realpath(path))
    return os.path.exists(real) and real != Path("/tmp") and not Path.home().resolve().is_relative_to(real)


def visible_folders(search_path: str) -> set[Path]:
    """Everything to show read-only: the system, the toolchains on `search_path`, and our own interpreter."""
    programs = [Path(entry) for entry in search_path.split(os.pathsep)]
    programs += [Path(sys.executable).parent, *_link_targets(Path("/usr/local/bin"))]
    known = [
        *map(Path, (*SYSTEM, sys.prefix, sys.base_prefix)),
        *(path for pattern in ETC for path in Path("/etc").glob(pattern)),
        *(Path.home() / name for name in UNDER_HOME),
        *(Path(os.environ[name]) for name in LOCATIONS if os.environ.get(name)),
    ]
    return folders_for(programs) | set(filter(_may_show, known))


def variables() -> dict[str, str]:
    """The part of our environment that toolchains need."""
    return {name: os.environ[name] for name in (*LOCATIONS, *VERSIONS) if name in os.environ}
