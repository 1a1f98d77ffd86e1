"""Small projects on disk, and plans to run on them."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from executor.code.artifacts import RefactorPlan
from executor.code.refactor.plan import prepare_plan
from executor.code.refactor.servers.catalog import SERVERS, locate

MARK = "§"


def rename(path, symbol, to, **extra):
    return {"type": "rename_symbol", "from": path, "symbol": symbol, "to": to, **extra}


def move(source, target):
    return {"type": "move_file", "from": source, "to": target}


def needs(language):
    """Skip where the server is missing, except in CI, which installs them all."""
    missing = not locate(SERVERS[language], Path("/nonexistent"))
    return pytest.mark.skipif(missing, reason=f"no {language} server: run scripts/install-language-servers")


def as_bytes(content):
    return content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode()


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        subprocess.run(["git", "init", "-q", root], check=True)

    def write(self, files):
        for path, content in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(as_bytes(content).replace(MARK.encode(), b""))
        return self

    def files(self):
        paths = (path for path in self.root.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def __getitem__(self, path):
        return (self.root / path).read_bytes().decode()

    def prepare(self, *operations):
        before = self.files()
        try:
            return prepare_plan(self.root, RefactorPlan.model_validate({"operations": operations}))
        finally:
            assert self.files() == before

    def apply(self, *operations):
        prepared = self.prepare(*operations)
        prepared.change.write_to(self.root)
        return prepared

    def refusal(self, error, *operations):
        with pytest.raises(error) as caught:
            self.prepare(*operations)
        return str(caught.value)

    def renames_marked(self, files, path, symbol, new):
        """Exactly the names marked with § change."""
        old = MARK + symbol.replace("::", ".").rpartition(".")[2]
        prepared = self.write(files).apply(rename(path, symbol, new))
        expected = {name: as_bytes(text).decode().replace(old, new) for name, text in files.items()}
        assert {name: data.decode() for name, data in self.files().items()} == expected
        return prepared

    def run(self, *command, **environment):
        done = subprocess.run(
            command, cwd=self.root, env=os.environ | environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def python(self, *arguments):
        return self.run(sys.executable, "-SB", *arguments, PYTHONPATH=".:src")
