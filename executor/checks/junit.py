"""Reading JUnit XML reports, and comparing the runs that they describe."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from junitparser import JUnitXml, JUnitXmlError, TestCase, TestSuite

from executor.checks.report_files import ReportError
from executor.text import storable, without_colours

Outcome = Literal["passed", "failed", "skipped"]
#: Each test's outcome, by its full name.
Outcomes = Mapping[str, Outcome]
MAX_MESSAGE = 2000
_MAX_NAME = 500
#: Node gives every test this class. Its suites tell the tests apart.
_NO_CLASS = "test"
#: What gotestsum calls a package that does not compile. Only its suite says which.
_GO_PACKAGE = "TestMain"


@dataclass(frozen=True)
class Results:
    """What one run of the tests reported. `messages` has an entry for each failure."""

    outcomes: dict[str, Outcome]
    messages: dict[str, str]
    #: The tests that passed only because the runner itself tried them again.
    flaky: list[str] = field(default_factory=list)
    #: The message for each file or package that could not be loaded. Each is also a failure in `outcomes`.
    unloaded: dict[str, str] = field(default_factory=dict)


def read_junit(reports: Mapping[str, bytes]) -> Results:
    """The tests in these files. A name is `group::test`, and a repeated name gets `#2` before it."""
    results, seen = Results({}, {}), Counter[str]()
    for path, data in reports.items():
        try:
            cases = list(_cases(JUnitXml.fromstring(data), ()))
        except JUnitXmlError:
            raise ReportError(
                f"{path} is not a JUnit report: it does not start with <testsuites> or <testsuite>."
            ) from None
        except (SyntaxError, ValueError, LookupError, RecursionError) as error:
            raise ReportError(f"{path} is not well-formed XML ({error}).") from None
        for name, case in cases:
            seen[name] += 1
            unique = name if seen[name] == 1 else f"#{seen[name]} {name}"
            results.outcomes[unique] = outcome = _outcome(case)
            if outcome == "failed":
                results.messages[unique] = _message(case)
                if _is_load_failure(case):
                    results.unloaded[unique] = results.messages[unique]
            elif outcome == "passed" and re.search(rb"<flaky(Failure|Error)\b", case.tostring()):
                results.flaky.append(unique)
    return results


def _is_load_failure(case: TestCase) -> bool:
    name = case.name or ""
    return (
        case.result[0].message == "collection failure"
        or (not case.classname and name == _GO_PACKAGE)
        or (case.classname in (_NO_CLASS, name) and _is_path(name))
    )


def _cases(node: JUnitXml | TestSuite, suites: tuple[str, ...]) -> Iterator[tuple[str, TestCase]]:
    for case in node.iterchildren(TestCase):  # type: ignore[no-untyped-call]
        by_suite = case.classname == _NO_CLASS or (not case.classname and case.name == _GO_PACKAGE)
        group = suites if by_suite else [case.classname or ""]
        yield storable("::".join(filter(None, [*group, case.name or "(no name)"])))[-_MAX_NAME:], case
    for suite in node.iterchildren(TestSuite):  # type: ignore[no-untyped-call]
        yield from _cases(suite, (*suites, suite.name or ""))


def _outcome(case: TestCase) -> Outcome:
    """Node reports a failing to-do test as both skipped and failed, and does not count it as a failure."""
    return "skipped" if case.is_skipped else "passed" if case.is_passed else "failed"


def _message(case: TestCase) -> str:
    fault = case.result[0]
    headline, details = (without_colours(text or "").strip() for text in (fault.message, fault.text))
    return storable(f"{headline}\n\n{details}".strip() if headline != details else details, MAX_MESSAGE)


def having(outcomes: Outcomes, outcome: Outcome) -> list[str]:
    """The tests that ended this way."""
    return [name for name, each in outcomes.items() if each == outcome]


def lost_tests(base: Outcomes, changed: Outcomes, unloaded: Collection[str] = ()) -> list[str]:
    """The tests that ran on the base, and are now missing or skipped.

    A test that only moved to another file or class is not lost. Nor is one that had no chance to run,
    because of a file in `unloaded`: the `Results.unloaded` of the changed run.
    """
    # pytest runs no test at all after a failure to load, and Node does not say which tests a file holds.
    stopped = bool(unloaded) and all(name in unloaded or each == "skipped" for name, each in changed.items())
    stopped = stopped or any(file.startswith("/") and file not in base for file in unloaded)
    arrived = Counter(_bare(name) for name, each in changed.items() if name not in base and each != "skipped")
    lost = []
    for name in (name for name, each in base.items() if each != "skipped"):
        if name in changed:
            lost += [name] if changed[name] == "skipped" else []
        elif arrived[_bare(name)] > 0:
            arrived[_bare(name)] -= 1
        elif stopped or any(_holds(file, name) for file in unloaded):
            continue
        elif not (base[name] == "failed" and _is_file(name, changed)):
            lost.append(name)
    return lost


def proving_tests(old_code: Outcomes, changed: Outcomes) -> list[str]:
    """The tests that pass with the change and fail on the old code.

    A file that cannot be loaded there is one failure in place of its tests, which then count as failing.
    """
    failed = set(having(old_code, "failed"))
    unloaded = [name for name in failed if name not in changed]
    absent = {name for name in having(changed, "passed") if name not in old_code}
    owned = {name for name in absent if any(_holds(file, name) for file in unloaded)}
    nameless = any(_is_path(file) and not any(_holds(file, name) for name in absent) for file in unloaded)
    failed |= absent if nameless else owned
    return [name for name in having(changed, "passed") if name in failed]


def _bare(name: str) -> str:
    return name.rpartition("::")[2]


def _holds(file: str, test: str) -> bool:
    """Whether `file`, a failure to load, is where `test` lives. Each runner starts both names alike."""
    place = file.partition("::")[0]
    return test.startswith((f"{place}::", f"{place}."))


def _is_path(name: str) -> bool:
    """Node names a file that fails to load by its path, and does not say which tests are in it."""
    return name.startswith("/") or name.endswith((".js", ".mjs", ".cjs", ".ts"))


def _is_file(name: str, tests: Iterable[str]) -> bool:
    """Whether a failure stands for a whole file that did not load."""
    place, _, last = name.partition("::")
    return _is_path(name) or (last in ("", place, _GO_PACKAGE) and any(_holds(name, test) for test in tests))
