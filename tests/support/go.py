"""Go for tests that run it in the sandbox, where it would otherwise compile its standard library anew."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support.schema import CACHE
from tests.support.services import unavailable


@cache
def go_cache():
    """A lasting build cache that holds what `go test -cover` needs of the standard library."""
    if not (shutil.which("go") and shutil.which("gotestsum")):
        unavailable("Go and gotestsum are not installed: run scripts/install-test-runners")
    folder = CACHE / "go-build"
    with tempfile.TemporaryDirectory() as module:
        Path(module, "go.mod").write_text("module example.com/empty\n\ngo 1.21\n")
        Path(module, "empty.go").write_text("package empty\n\nfunc Nothing() { return }\n")
        Path(module, "empty_test.go").write_text("package empty\n")
        command = ["go", "test", "-vet=off", "-cover", "-c"]
        subprocess.run(command, cwd=module, env=os.environ | {"GOCACHE": str(folder)}, check=True)
    return folder
