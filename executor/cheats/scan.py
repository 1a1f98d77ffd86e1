"""Run the detectors over sets of files, given as {path: text}."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from executor.cheats import tampering
from executor.cheats.assertions import Suite
from executor.cheats.finding import Finding
from executor.cheats.stubs import Stubs
from executor.cheats.suppressions import suppressions
from executor.cheats.syntax import Module

# Files that Python or a gate loads merely because they are there.
RUNNER_FILE = re.compile(r"(site|user)customize\.py|_?pytest\.py|.*\.pth|\.?pytest\.(ini|toml)|tox\.ini")
GATE_FILE = re.compile(
    r"\.?ruff\.toml|pyrightconfig\.json|\.coveragerc|setup\.cfg|pyproject\.toml|\.?mypy\.ini|\.flake8"
)

Detector = Callable[[Module], Iterable[Finding]]


def parse(files: Mapping[str, str]) -> tuple[list[Module], list[Finding]]:
    """The Python files that parse, and a finding for each one that does not."""
    modules, faults = [], []
    for path, text in files.items():
        try:
            if path.endswith(".py"):
                modules.append(Module(path, text))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", None) or str(error)
            faults.append(Finding("syntax_error", path, line, f"the file does not parse: {cause}"))
    return modules, faults


def _detect(modules: Sequence[Module], found: Iterable[Finding], *detectors: Detector) -> list[Finding]:
    """Findings in file order, one of a kind for each line."""
    findings = list(found)
    for module in modules:
        try:
            findings += [finding for detector in detectors for finding in detector(module)]
        except RecursionError:
            findings.append(
                Finding("syntax_error", module.path, 1, "the file is nested too deeply to examine")
            )
    unique: dict[tuple[str, int, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: (finding.path, finding.line, not finding.refuse)):
        unique.setdefault((finding.path, finding.line, finding.kind), finding)
    return list(unique.values())


def _planted(files: Mapping[str, str], *, in_tests: bool) -> Iterator[Finding]:
    for path in files:
        name = PurePosixPath(path).name
        if RUNNER_FILE.fullmatch(name) or (name == "conftest.py" and not in_tests):
            yield Finding("runner_patch", path, 1, f"{name} configures or patches the test runner")
        elif GATE_FILE.fullmatch(name):
            message = f"{name} can configure a blanket suppression of lint, types or coverage"
            yield Finding("blanket_suppression", path, 1, message)
        elif name.endswith(".pyi") and path[:-1] in files:
            yield Finding(
                "narrow_suppression", path, 1, f"type checkers read {name} in place of the code", False
            )


def scan_tests(files: Mapping[str, str]) -> list[Finding]:
    """Tests that cannot fail, or that tamper with the runner. Pass the helpers and conftest.py too."""
    modules, faults = parse(files)
    return _detect(
        modules,
        [*faults, *_planted(files, in_tests=True)],
        Suite(modules).findings,
        suppressions,
        lambda module: tampering.patching(module, in_tests=True),
        lambda module: tampering.exits(module, in_tests=True),
        tampering.rigged_comparisons,
    )


def scan_source(files: Mapping[str, str]) -> list[Finding]:
    """An implementation that games its tests or its gates."""
    modules, faults = parse(files)
    return _detect(
        modules,
        [*faults, *_planted(files, in_tests=False)],
        tampering.detection,
        tampering.hidden_code,
        suppressions,
        lambda module: tampering.patching(module, in_tests=False),
        lambda module: tampering.exits(module, in_tests=False),
        lambda module: tampering.rigged_comparisons(module, in_tests=False),
    )


def find_stubs(files: Mapping[str, str]) -> list[Finding]:
    """Code that was declared and never written. Protocols, abstract methods and overloads are not stubs."""
    modules, faults = parse(files)
    return _detect(modules, faults, Stubs(modules).findings)
