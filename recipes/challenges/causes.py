"""Tells from a runner's words why a test failed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from executor.checks.testing import is_test_file

#: "project" is an error raised in the project's code, and "other" a mistake in the test or an unknown cause.
Cause = Literal["assertion", "project", "unloaded", "timeout", "other"]

_UNLOADED = re.compile(
    r"\b(ModuleNotFoundError|ImportError|IndentationError|ERR_MODULE_NOT_FOUND|MODULE_NOT_FOUND)\b"
    r"|No module named|Cannot find (module|package)|does not provide an export|Failed to (load|resolve) "
    r"|fixture '.*' not found|ERROR collecting|Test suite failed to run|\[(build|setup) failed\]"
    r"|error TS\d+|could not compile|COMPILATION ERROR|\bLoadError\b"
)
_TIMEOUT = re.compile(r"Failed: Timeout|[Tt]est timed out|Exceeded timeout|Timeout of \d+ms exceeded")
#: The sandbox has no network, so these say nothing about the change.
_OFFLINE = re.compile(
    r"name resolution|[Nn]etwork is unreachable|\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH|gaierror)\b"
)
_ASSERTION = re.compile(
    r"\b(AssertionError|ERR_ASSERTION|AssertionFailedError|ComparisonFailure|ExpectationNotMetError)\b"
    r"|^(E +)?(assert |Failed: )|\bexpect\(.*\)\.(not\.|resolves\.|rejects\.)*to[A-Z]|\bassertion .*failed"
    r"|Failed asserting that|^Expected .+ to ",
    re.MULTILINE,
)
#: A file and line in a traceback: Python's form, and everyone else's.
_FRAME = re.compile(r'File "([^"\n]+)", line \d+|(?<![^\s(\'])(?:file://)?([^\s():\'"]+\.[a-z]{1,4}):\d+')
#: Node says where a failed test is declared before it says where the error was raised.
_TEST_LOCATION = re.compile(r"^ *(location: |test at ).*", re.MULTILINE)
_CODE_FRAME = re.compile(r"^\s*>?\s*(\d+\s*\|)?\s*")
_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages|dist-packages)/")
_LAUNCHERS = ("manage.py", "runtests.py")


@dataclass(frozen=True)
class Reader:
    """Reads the failures of the test file at `path`. `roots` are the repository's paths in the sandbox."""

    path: str
    source: str
    files: Collection[str]
    roots: Sequence[str]
    test_globs: Sequence[str]

    def cause(self, message: str) -> Cause:
        """Return why the test failed with this message."""
        said = self._without_source(message)
        if _TIMEOUT.search(said):
            return "timeout"
        if _OFFLINE.search(said):
            return "other"
        unloaded, assertion = _UNLOADED.search(said), _ASSERTION.search(said)
        # An assertion's own message may quote an import error, as from a program that the test started.
        if unloaded and not (assertion and assertion.start() < unloaded.start()):
            return "unloaded"
        if assertion:
            return "assertion"
        innermost = self._innermost(message)
        if innermost == self.path:
            is_reported = self.path.endswith(".go") and not re.search(r"^\s*panic: ", said, re.MULTILINE)
            return "assertion" if is_reported else "other"
        if innermost and not is_test_file(innermost, self.test_globs):
            return "project"
        return "unloaded" if "SyntaxError" in said else "other"

    def _without_source(self, message: str) -> str:
        """Leave out the code that a runner shows, in which any word may stand."""
        lines = message.splitlines()
        if marked := [line for line in lines if line.startswith("E  ")]:  # pytest
            return "\n".join(marked)
        own = {line.strip() for line in self.source.splitlines()}
        return "\n".join(line for line in lines if _CODE_FRAME.sub("", line).rstrip() not in own)

    def _innermost(self, message: str) -> str:
        """Return the repository's file that is nearest to where the error was raised."""
        if self.path.endswith(".go"):  # What a test logged before a panic has its file and line too.
            message = message[max(message.find("panic: "), 0) :]
        shown = (found[1] or found[2] for found in _FRAME.finditer(_TEST_LOCATION.sub("", message)))
        frames = [file for file in map(self._resolve, shown) if file and not file.endswith(_LAUNCHERS)]
        return frames[-1 if self.path.endswith(".py") else 0] if frames else ""

    def _resolve(self, shown: str) -> str:
        """Return the repository's path for one in a traceback, which may start at a subproject's folder."""
        if _INSTALLED.search(shown):
            return ""
        for root in self.roots:
            shown = shown.removeprefix(f"{root}/")
        shown = re.sub(r"^(\.\.?/)+", "", shown)
        if f"/{self.path}".endswith(f"/{shown}"):
            return self.path
        if shown in self.files:
            return shown
        return next((file for file in self.files if file.endswith(f"/{shown}")), "")
