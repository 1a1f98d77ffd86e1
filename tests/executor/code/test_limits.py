"""Past a limit comes a refusal, not a process that runs out of memory."""

import subprocess
import sys
from pathlib import Path

PROGRAM = r"""
import resource, sys
from pathlib import Path
from executor.code.artifacts import load_envelope
from executor.code.errors import ExecutorError
from executor.code.prepare import prepare_patch

resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
root = Path(sys.argv[1])
(root / "same").write_text("x\n" * 60_000)
with (root / "huge").open("w") as sparse:
    sparse.truncate(1 << 30)
patch = lambda name, hunks: prepare_patch(root, f"--- a/{name}\n+++ b/{name}\n{hunks}".encode())
artifact = lambda text: load_envelope(text.encode())
laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
attempts = {
    "bytes in one patch": lambda: patch("f", "+" * (17 << 20)),
    "lines in one patch": lambda: patch("f", "\n" * (15 << 20)),
    "files in one patch": lambda: patch("f", "diff --git a/f b/f\n" * 5_001),
    "bytes in huge": lambda: patch("huge", "@@\n-x\n"),
    "too much searching": lambda: patch("same", "@@\n" + " x\n" * 20_000 + "-x\n"),
    "bytes in the artifact": lambda: artifact(" " * (25 << 20)),
    "values in the artifact": lambda: artifact("[" + "[]," * (7 << 20) + "0]"),
    "Nesting is too deep": lambda: artifact("[" * 100_000),
    "50 levels": lambda: artifact("a: " + "[" * 100_000),
    "limit is 50": lambda: artifact("a: &a [*a]"),
    "aliases expanded": lambda: artifact(laughs),
    "bytes in the artifact, with": lambda: artifact(f"a: &a {'x' * 99_999}\nb: [{'*a,' * 900}]"),
    "YAML aliases": lambda: artifact("a: &a x\nb: [" + "*a," * 1_001 + "]"),
}
for expected, attempt in attempts.items():
    try:
        attempt()
    except ExecutorError as error:
        print(error.code if expected in str(error) else f"{expected}: {error}")
"""


def test_each_limit_refuses_under_a_memory_cap(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["LIMIT_EXCEEDED"] * 13, done.stderr
