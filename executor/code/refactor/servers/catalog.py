"""The language servers that refactors can use, and finding a working one on this machine."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Server:
    """How to recognise a server, start it and get it."""

    name: str
    program: str
    version_argument: str
    version_pattern: str
    arguments: tuple[str, ...]
    install: str


TYPESCRIPT = Server(
    "the TypeScript language server",
    "tsc",
    "--version",
    r"Version ([7-9]|\d\d+)\.",
    ("--lsp", "--stdio"),
    "npm install --global typescript@7",
)
GOPLS = Server("gopls", "gopls", "version", "gopls", ("serve",), "go install golang.org/x/tools/gopls@latest")
RUST_ANALYZER = Server(
    "rust-analyzer",
    "rust-analyzer",
    "--version",
    r"^rust-analyzer \d",
    (),
    "rustup component add rust-analyzer rust-src",
)
SERVERS = {"javascript": TYPESCRIPT, "typescript": TYPESCRIPT, "go": GOPLS, "rust": RUST_ANALYZER}


def search_path(root: Path) -> list[str]:
    """PATH without the folders in the repository, whose programs are its own code."""
    folders = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    return [str(folder) for folder in folders if not folder.resolve().is_relative_to(root.resolve())]


def locate(server: Server, root: Path) -> Path | None:
    """The first program on PATH that works as this server, with all that it needs."""
    folders = search_path(root)
    if server is GOPLS and not any(os.access(Path(folder, "go"), os.X_OK) for folder in folders):
        return None
    for program in (Path(folder, server.program) for folder in folders):
        if not os.access(program, os.X_OK) or program.resolve().is_relative_to(root.resolve()):
            continue
        if server is RUST_ANALYZER and program.resolve().name == "rustup":
            # rustup's stand-in is there whether or not the component is.
            program = Path(_output(program.resolve(), "which", server.program).strip() or "/")
        works = re.search(server.version_pattern, _output(program, server.version_argument))
        if works and (server is not RUST_ANALYZER or rust_library(program)):
            return program
    return None


def rust_library(program: Path) -> Path | None:
    """The standard library's sources, without which rust-analyzer misses uses inside `println!`."""
    beside = program.resolve().parent.parent / "lib/rustlib/src/rust/library"
    candidates = [Path(os.environ.get("RUST_SRC_PATH") or beside), beside]
    candidates += sorted(Path.home().glob(".rustup/toolchains/stable-*/lib/rustlib/src/rust/library"))
    return next((folder.resolve() for folder in candidates if (folder / "core").is_dir()), None)


def _output(program: Path, *arguments: str) -> str:
    return _run(program, arguments, program.stat().st_mtime) if program.is_file() else ""


@cache
def _run(program: Path, arguments: tuple[str, ...], _modified: float) -> str:
    environment = {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")
