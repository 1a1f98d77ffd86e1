"""The test cases in one JUnit XML file.

JUnit XML has no standard. This module knows how each runner names a test, records a retry, and reports a file
that does not load. docs/test-reports.md lists them.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from executor.checks.report_files import ReportError
from executor.text import counted, without_colours

CaseStatus = Literal["passed", "failed", "skipped"]
#: The endings of JavaScript and TypeScript files, whose runners can give two files' tests the same name.
SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
#: What gotestsum and go-junit-report call the failure of a whole package.
GO_PACKAGE_FAILURES = ("TestMain", "[build failed]", "[setup failed]", "Failure")
#: The name of a failure to load, when the report does not say which file it was.
UNNAMED_FILE = "(a test file)"

_SUITES = ("testsuites", "testsuite")
_FAILURES = ("failure", "error", "rerunFailure", "rerunError")
_RETRIES = ("flakyFailure", "flakyError", "rerun")
_DETAILS = ("system-out", "system-err", "properties", "attachments")
#: The words that runners put in a test's `status` or `result` attribute.
_STATUSES: dict[str, CaseStatus] = {
    **dict.fromkeys(("run", "completed", "pass", "passed", "success", "successful", "ok", "flaky"), "passed"),
    **dict.fromkeys(("fail", "failed", "failure", "error", "errored", "timeout", "timedout"), "failed"),
    **dict.fromkeys(("disabled", "notrun", "suppressed", "ignored", "untested"), "skipped"),
    **dict.fromkeys(("skip", "skipped", "pending", "todo"), "skipped"),
}
_UNITTEST_IMPORT = "unittest.loader._FailedTest"
_JEST_IMPORT = "Test suite failed to run"


@dataclass(frozen=True)
class Case:
    """One test, or one failure that stands for a whole file or suite."""

    name: str
    outcome: CaseStatus
    message: str = ""
    is_flaky: bool = False
    is_unloaded: bool = False
    #: What could not be understood about it. Its outcome is then "skipped", so that it proves nothing.
    doubt: str = ""


class Report:
    """One report file. `root` is the repository's folder as the runner saw it."""

    def __init__(self, path: str, data: bytes, root: PurePath, *, command_failed: bool) -> None:
        try:
            # expat fetches no outside entity, and limits how far inner ones may grow.
            self._top = ElementTree.fromstring(data)
        except (SyntaxError, ValueError, LookupError) as error:
            raise ReportError(f"{path} is not well-formed XML ({error}).") from None
        if self._top.tag not in _SUITES:
            raise ReportError(
                f"{path} is not a JUnit report: it does not start with <testsuites> or <testsuite>."
            )
        self._root, self._command_failed = root, command_failed
        self._is_jest = (
            self._top.get("name") == "jest tests"
            or self._top.find(".//property[@name='jest.status']") is not None
        )
        self._is_gotestsum = self._top.find(".//property[@name='go.version']") is not None
        #: What the report says about its suites, and does not say of which tests.
        self.doubts: list[str] = []
        try:
            self.cases = self._read_suite(self._top, ())
        except RecursionError:
            raise ReportError(f"{path} has suites that are nested too deeply.") from None

    def unnamed_load_failure(self) -> Case | None:
        """For a command that failed: the failure to load that RSpec, and jest-junit by default, leave out."""
        if any(case.outcome == "failed" for case in self.cases):
            return None
        hidden_by_jest = self._is_jest and self._top.find(".//testcase[@file]") is None
        if not (hidden_by_jest or (self._top.get("name") == "rspec" and not self.cases)):
            return None
        message = (
            "The command failed, but its report names no failed test. "
            "This runner leaves out a file that does not load: see the command's output."
        )
        return Case(UNNAMED_FILE if hidden_by_jest else "rspec", "failed", message, is_unloaded=True)

    def _read_suite(self, suite: Element, suites: tuple[str, ...]) -> list[Case]:
        name = "::".join(filter(None, suites)) or suite.get("name") or "(no name)"
        cases = self._merge_attempts(
            suite, [self._read_case(case, suites) for case in suite.findall("testcase")]
        )
        if _STATUSES.get(suite.get("status", "").lower()) == "skipped":
            cases = [replace(case, outcome="skipped") if case.outcome == "passed" else case for case in cases]
        for child in suite:
            if child.tag in _SUITES:
                cases += self._read_suite(child, (*suites, child.get("name", "")))
            elif child.tag not in ("testcase", *_FAILURES) and any(
                inner.tag in ("testcase", *_FAILURES) for inner in child.iter()
            ):
                self.doubts.append(f"{name} has results inside an unknown element, <{child.tag}>")
        if faults := [child for child in suite if child.tag in _FAILURES]:
            return [*cases, Case(name, "failed", _message(faults[0]), is_unloaded=not cases)]
        return cases + self._check_totals(suite, name, cases)

    def _check_totals(self, suite: Element, name: str, cases: list[Case]) -> list[Case]:
        """Compare a suite's totals with its tests. Returns a failure if it counts one that no test has."""
        listed = sum(1 for _ in suite.iter("testcase"))
        passed, total = sum(case.outcome == "passed" for case in cases), _total(suite, "tests")
        skips = max(_total(suite, "skipped"), _total(suite, "disabled"))
        # jest-junit writes a to-do test like a pass, and leaves it out of the total.
        if self._is_jest and suite.tag == "testsuite" and "tests" in suite.attrib and passed > total - skips:
            self.doubts.append(f"{name} lists {counted(passed + skips - total, 'to-do test')} as passed")
        if skips and 0 < passed == listed == total:
            self.doubts.append(f"{name} counts {counted(skips, 'skipped test')}, and marks none")
        # gotestsum counts each line that the compiler prints as an error, even a warning.
        failures = _total(suite, "failures") + (0 if self._is_gotestsum else _total(suite, "errors"))
        is_explained = any(case.outcome == "failed" or case.is_flaky for case in cases) or any(
            inner.tag in (*_FAILURES, *_RETRIES) for inner in suite.iter()
        )
        if failures and not is_explained:
            message = f"The report counts {counted(failures, 'failure')} here, and marks no test as failed."
            return [Case(name, "failed", f"{message}\n\n{_output(suite)}".strip(), is_unloaded=not cases)]
        return []

    def _read_case(self, element: Element, suites: tuple[str, ...]) -> Case:
        name, is_file = self._name(element, suites)
        words = [word.strip().lower() for word in _status_words(element)]
        statuses = {_STATUSES.get(word) for word in words}
        fault = next((child for child in element if child.tag in _FAILURES), None)
        skip = element.find("skipped")
        # Node's failing to-do test, and PHPUnit's test with no assertion, do not fail the run.
        if (skip is not None and skip.get("type") == "todo") or (
            fault is not None and fault.get("type", "").endswith("RiskyTestError")
        ):
            return Case(name, "skipped")
        if skip is not None and skip.get("message") == "Unable to find executable":  # CTest
            fault = skip
        if fault is not None:
            is_file |= fault.get("message") == "collection failure"  # pytest
            is_file |= fault.tag == "error" and element.get("name") in GO_PACKAGE_FAILURES
            return Case(name, "failed", _message(fault) or _output(element), is_unloaded=is_file)
        if "failed" in statuses or "failure" in element.attrib:
            return Case(name, "failed", element.get("failure") or _output(element))
        if skip is not None or "skipped" in statuses:
            return Case(name, "skipped")
        unknown = [f"the unknown status {word!r}" for word in words if word not in _STATUSES]
        unknown += [
            f"a <{child.tag}> element" for child in element if child.tag not in (*_DETAILS, *_RETRIES)
        ]
        if not element.get("name"):  # pytest writes this for the test that it was interrupted in.
            unknown.append("no name and no result")
        if unknown:
            return Case(name, "skipped", doubt=f"{name} has {unknown[0]}")
        retried = any(child.tag in _RETRIES for child in element) or "flaky" in words
        return Case(name, "passed", is_flaky=retried or _property(element, "jest.retried") == "true")

    def _name(self, element: Element, suites: tuple[str, ...]) -> tuple[str, bool]:
        """The test's full name, and whether that is the name of a file or package and not of one test."""
        group, name = element.get("classname", ""), element.get("name") or "(no name)"
        file = self._relative(element.get("file", ""))
        if group == _JEST_IMPORT:
            return name, True
        if group.startswith(_UNITTEST_IMPORT):
            return f"{group}.{name}".removeprefix(f"{_UNITTEST_IMPORT}."), True
        if hook := re.fullmatch(r"(setUpClass|setUpModule) \((\S+)\)", name):  # unittest
            return f"{hook[2]}::{hook[1]}", False
        if name == "TestMain" and (self._is_gotestsum or not group):
            return "::".join(filter(None, [*([group] if group else suites), name])), True
        is_script = name.endswith(SCRIPT_SUFFIXES)
        is_path = file.endswith(name) if file else name.startswith("/") or " " not in name
        # Node gives the class "test" to tests outside a suite, and in older versions to all of them.
        if group == "test" and is_script and is_path and not any(suites):
            return file or self._relative(name), True
        parts = [*suites, name] if group == "test" else [group, name]
        if file.endswith(SCRIPT_SUFFIXES) and group != file:
            parts = [file, name.strip()] if self._is_jest and group == name else [file, *parts]
        elif file.endswith(".py"):  # unittest lists a test's failed or skipped subtests in place of it.
            parts[-1] = re.sub(r"^(test\w*) [(\[].*", r"\1", name, flags=re.DOTALL)
        return "::".join(filter(None, parts)), is_script and group == name and not self._is_jest  # Vitest

    def _relative(self, path: str) -> str:
        return path.removeprefix(f"{self._root}/").removeprefix("./")

    def _merge_attempts(self, suite: Element, cases: list[Case]) -> list[Case]:
        """Where a runner cannot have two tests of one name, join the entries that share a name."""
        is_pytest = suite.get("name") == "pytest" or self._top.get("name") == "pytest tests"
        is_unittest = suite.get("file", "").endswith(".py")
        if not (is_pytest or is_unittest or self._is_gotestsum or all(case.is_unloaded for case in cases)):
            is_class = all(
                case.get("classname") == suite.get("name", "") and not case.get("file")
                for case in suite.findall("testcase")
            ) and not suite.get("name", "").endswith(SCRIPT_SUFFIXES)
            return _merge_retries(cases) if is_class and not self._command_failed else cases
        by_name: dict[str, list[Case]] = {}
        for case in cases:
            by_name.setdefault(case.name, []).append(case)
        merged = []
        for attempts in by_name.values():
            failed = [case for case in attempts if case.outcome == "failed"]
            passed = [case for case in attempts if case.outcome == "passed"]
            if self._is_gotestsum and passed:  # It lists each attempt, with the failures first.
                merged.append(replace(passed[0], is_flaky=bool(failed)))
            elif failed:
                merged.append(failed[0])
            else:  # pytest's plugins leave an empty entry for each attempt that failed.
                last = attempts[-1]
                retried = is_pytest and len(attempts) > 1 and last.outcome == "passed"
                merged.append(replace(last, is_flaky=last.is_flaky or retried))
        return merged


def _merge_retries(cases: list[Case]) -> list[Case]:
    """In one class, failures and then a pass of the same name are attempts, if the command succeeded."""
    outcomes: dict[str, list[CaseStatus]] = {}
    for case in cases:
        outcomes.setdefault(case.name, []).append(case.outcome)
    retried = {
        name for name, (*first, last) in outcomes.items() if set(first) == {"failed"} and last == "passed"
    }
    return [
        replace(case, is_flaky=True) if case.name in retried else case
        for case in cases
        if not (case.name in retried and case.outcome == "failed")
    ]


def _status_words(element: Element) -> Iterator[str]:
    words = (element.get("status"), element.get("result"), _property(element, "jest.status"))
    return filter(None, words)


def _property(element: Element, name: str) -> str | None:
    found = element.find(f"properties/property[@name='{name}']")
    return None if found is None else found.get("value")


def _total(suite: Element, attribute: str) -> int:
    value = suite.get(attribute, "").strip()
    return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else 0


def _message(fault: Element) -> str:
    headline, details = (
        without_colours(text).strip() for text in (fault.get("message", ""), "".join(fault.itertext()))
    )
    if "ERR_TEST_FAILURE" in details and _squeezed(headline) in _squeezed(details):
        # Node gives the message without its line breaks, then in a wrapper, and then in the wrapper's cause.
        found = re.search(r"^  cause: (\w.*)\n\}\Z", details, re.DOTALL | re.MULTILINE)
        cause = found[1].replace("\n  ", "\n") if found else ""
        return cause if cause and _squeezed(headline) in _squeezed(cause) else details
    return f"{headline}\n\n{details}".strip() if headline != details else details


def _squeezed(text: str) -> str:
    """Drop what Node spells differently in an attribute: spacing and escapes."""
    return "".join(html.unescape(text).split())


def _output(element: Element) -> str:
    return without_colours(element.findtext("system-err") or element.findtext("system-out") or "").strip()
