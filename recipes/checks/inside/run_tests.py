"""Runs pytest as a request on standard input asks, and reports each outcome as a line of JSON.

Each line starts with a token from the request. Standard input is emptied before any tested code loads, so
what that code prints cannot pass for a report.
"""

import contextlib
import gc
import importlib.abc
import importlib.machinery
import json
import os
import signal
import sys
import tempfile
import time
import traceback
import types
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

Send = Callable[..., None]

MARK = "<not built yet>"


class Anything:
    """Stands for any name in a package that does not exist, for as long as tests are being collected."""

    def __getattr__(self, name: str) -> "Anything":
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return self

    def __call__(self, *args: object, **kwargs: object) -> "Anything":
        return self

    def __iter__(self) -> Iterator["Anything"]:
        yield self

    def __repr__(self) -> str:
        return MARK


class Placeholder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """A package with every module and name, so that tests can be listed. It vanishes before they run."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.vanished = False

    def find_spec(
        self, name: str, path: object, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] != self.package:
            return None
        if self.vanished:
            pytest.fail(f"{self.package} is not built yet", pytrace=False)
        return importlib.machinery.ModuleSpec(name, self, origin=MARK, is_package=True)

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module)["__getattr__"] = self.attribute

    def attribute(self, name: str) -> Anything:
        if self.vanished and not name.startswith("_"):
            pytest.fail(f"{self.package} is not built yet", pytrace=False)
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return Anything()

    def pytest_collection_finish(self) -> None:
        self.vanished = True
        for name in [name for name in sys.modules if name.partition(".")[0] == self.package]:
            del sys.modules[name]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """Fails a test that uses the package, even if a placeholder would have satisfied it."""
        function = getattr(item, "function", None)
        values = [getattr(item, "funcargs", None)]
        if isinstance(function, types.FunctionType):
            values += self.globals_used(function.__code__, function.__globals__, set())
        if MARK in repr(values):
            pytest.fail(f"{self.package} is not built yet", pytrace=False)

    def globals_used(self, code: types.CodeType, scope: dict[str, Any], seen: set[str]) -> Iterator[object]:
        for name in set(code.co_names) - seen:
            seen.add(name)
            yield (value := scope.get(name))
            if isinstance(value, types.FunctionType) and value.__globals__ is scope:
                yield from self.globals_used(value.__code__, scope, seen)
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType):
                yield from self.globals_used(inner, scope, seen)


class Reporter:
    """Sends what pytest does, and stops the run at the first test that takes too long."""

    def __init__(self, send: Send, seconds: float) -> None:
        self.send = send
        self.seconds = seconds

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        def too_long(*_: object) -> None:
            self.send(event="timeout")
            session.shouldfail = "timed out"
            pytest.fail(f"timed out after {self.seconds:g} seconds")

        signal.signal(signal.SIGALRM, too_long)

    def pytest_collectstart(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, self.seconds)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.send(event="uncollected", id=report.nodeid, outcome=report.outcome, text=report.longreprtext)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.send(event="collected", ids=[item.nodeid for item in session.items])

    def pytest_runtest_logstart(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, self.seconds)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = "skipped" if hasattr(report, "wasxfail") else report.outcome
        if report.when == "call" or outcome != "passed":
            self.send(event="test", id=report.nodeid, outcome=outcome, text=report.longreprtext[-4000:])

    def pytest_sessionfinish(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)


class FromMemory(importlib.machinery.SourceFileLoader):
    """Loads a file whose real text is not on the disk."""

    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self.text = text

    def get_code(self, fullname: str) -> types.CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)


class HeldOut(importlib.abc.MetaPathFinder):
    """Imports held-out tests in place of their stand-ins, so that no file holds their answers."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = {os.path.abspath(path): text.lstrip("\ufeff") for path, text in texts.items()}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None or (file := os.path.normpath(spec.origin or "")) not in self.texts:
            return None
        spec.loader = FromMemory(name, file, self.texts[file])
        return spec

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Quotes the lines that failed, which pytest would look for on the disk."""
        report = yield
        if report.failed and call.excinfo:
            lines = [
                self.texts[frame.f_code.co_filename].split("\n")[number - 1].strip()
                for frame, number in traceback.walk_tb(call.excinfo.tb)
                if frame.f_code.co_filename in self.texts
            ]
            report.longrepr = "\n".join([*lines, f"E   {call.excinfo.exconly()}"])
        return report


def run_once(request: dict[str, Any], send: Send) -> None:
    """One run, against a placeholder or with coverage if the request says so."""
    plugins: list[object] = [Reporter(send, request["seconds"])]
    plugins += [finder for finder in sys.meta_path if isinstance(finder, HeldOut)]
    if package := request.get("placeholder"):
        placeholder = Placeholder(package)
        sys.meta_path.insert(0, placeholder)
        plugins.append(placeholder)
    with measuring(request["measure"], send) if request.get("measure") else contextlib.nullcontext():
        status = pytest.main(request["arguments"], plugins)
    send(event="finished", status=int(status))


@contextlib.contextmanager
def measuring(paths: Sequence[str], send: Send) -> Iterator[None]:
    """Sends which statements of these files neither the block nor a Python that it started ran."""
    import coverage

    files = {path: os.path.abspath(path) for path in paths}
    tracer = coverage.Coverage(data_file=None, config_file=False, include=list(files.values()))
    with tracer.collect(), tempfile.TemporaryDirectory() as folder:
        # A line in the environment's .pth file has each Python that the tests start read these settings.
        settings = Path(folder, "settings")
        included = "\n  ".join(files.values())
        settings.write_text(f"[run]\nparallel = true\ndata_file = {folder}/data\ninclude = {included}\n")
        os.environ["COVERAGE_PROCESS_START"] = str(settings)
        yield
        for found in Path(folder).glob("data.*"):
            with contextlib.suppress(coverage.CoverageException):  # Its process may have been killed.
                child = coverage.CoverageData(str(found))
                child.read()
                tracer.get_data().add_lines(
                    {name: child.lines(name) or () for name in child.measured_files()}
                )
    for path, file in files.items():
        with contextlib.suppress(coverage.CoverageException):  # It does not parse, which is found elsewhere.
            _, statements, _, missing, _ = tracer.analysis2(file)
            send(event="coverage", path=path, statements=len(statements), missing=missing)


def run_mutants(request: dict[str, Any], send: Send) -> None:
    """Tries the unchanged code first: if that fails here, a failure says nothing about a mutant."""
    deadline = time.monotonic() + request["total_seconds"]
    if not passes(request):
        return
    for number, (path, mutated) in enumerate(request["mutants"]):
        if time.monotonic() >= deadline and number >= request["at_least"]:
            break
        original = Path(path).read_bytes()
        Path(path).write_bytes(mutated.encode())
        send(event="mutant", caught=not passes(request))
        Path(path).write_bytes(original)


def passes(request: dict[str, Any]) -> bool:
    """Runs the tests in a forked process, which saves starting Python and pytest every time."""
    if (child := os.fork()) == 0:
        try:
            signal.setitimer(signal.ITIMER_REAL, request["seconds"])
            os._exit(int(pytest.main([*request["arguments"], "-x", "--assert=plain", "--tb=no"])))
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def main() -> None:
    """Leaves without running exit handlers or waiting for threads that the tested code started."""
    request = json.load(sys.stdin)
    with contextlib.suppress(OSError):  # Unless it is a pipe, it could be read again from its start.
        os.ftruncate(0, 0)
    token, channel = request.pop("token"), os.dup(1)
    os.dup2(2, 1)
    sys.path.extend(request["path"])
    os.environ["PYTHONPATH"] = os.pathsep.join(request["path"])
    if request.get("held_out"):
        sys.meta_path.insert(0, HeldOut(request.pop("held_out")))
        request["arguments"] += ["--assert=plain", "--tb=no"]  # Both would read the files.
    write, encode, leave = os.write, json.dumps, os._exit

    def send(**event: object) -> None:
        write(channel, f"\n{token}{encode(event)}\n".encode())

    gc.freeze()  # pytest ends with full collections, which would visit all of its own modules each time.
    (run_mutants if "mutants" in request else run_once)(request, send)
    sys.stdout.flush()
    leave(0)


if __name__ == "__main__":
    main()
