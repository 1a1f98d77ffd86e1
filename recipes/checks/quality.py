"""The built-in quality checks of a new package: pyright, ruff, pytest and coverage."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from executor.processes import Result
from executor.text import counted
from recipes.checks.pytest_run import PytestRun
from recipes.checks.runner import ToolRunner
from recipes.errors import InterruptedBuildError
from recipes.files import Files
from recipes.report import CheckResult

# Syntax errors, undefined and unused names, and the like. Fixed here, as ruff's own default changes.
_RUFF_RULES = "E4,E7,E9,F"


def quality_checks(runner: ToolRunner, source: Files, runs: Sequence[PytestRun]) -> list[CheckResult]:
    """Run the tools that the settings name, and add the results of the test `runs`, which have passed."""
    chosen = [tool for tool in (pyright, ruff) if tool.__name__ in runner.config.required_quality_gates]
    passed = sum(len(run.having("passed")) for run in runs)
    tests = CheckResult(name="pytest", passed=True, summary=f"{passed} passed")
    return [*(tool(runner, source) for tool in chosen), tests, coverage(runs, runner.config.min_coverage)]


def pyright(runner: ToolRunner, source: Files) -> CheckResult:
    """Find type errors in the source. Tests are left out, since they pass wrong types on purpose."""
    settings = {
        "include": _python_files(source),
        "extraPaths": runner.import_path,
        "typeCheckingMode": "standard",
    }
    arguments = ["--outputjson", "--pythonpath", str(runner.environment.python), "-p", "pyrightconfig.json"]
    result = _run(runner, source | {"pyrightconfig.json": json.dumps(settings)}, "pyright", arguments)
    try:
        report = json.loads(result.stdout[max(result.stdout.find("{"), 0) :])
    except ValueError as error:
        raise _broken("pyright", result) from error
    if report["summary"]["filesAnalyzed"] < len(settings["include"]):
        return _result("pyright", ["some source files are in folders that pyright leaves out"])
    problems = [
        f"{_relative(runner, each['file'])}:{each.get('range', {}).get('start', {}).get('line', 0) + 1}: "
        + " ".join(each["message"].split())
        for each in report["generalDiagnostics"]
        if each["severity"] == "error"
    ]
    return _result("pyright", problems)


def ruff(runner: ToolRunner, source: Files) -> CheckResult:
    """Lint the source, ignoring the repository's own settings."""
    version = f"py{sys.version_info.major}{sys.version_info.minor}"
    options = ["--isolated", "--no-cache", "--select", _RUFF_RULES, "--target-version", version]
    result = _run(runner, source, "ruff", ["check", *options, "--output-format=json", *_python_files(source)])
    try:
        found = json.loads(result.stdout)
    except ValueError as error:
        raise _broken("ruff", result) from error
    problems = [
        f"{_relative(runner, each['filename'])}:{each['location']['row']}: {each['code']} {each['message']}"
        for each in found
    ]
    return _result("ruff", problems)


def coverage(runs: Sequence[PytestRun], minimum: float) -> CheckResult:
    """Measure the share of the source's statements that any test ran. It has to be over the minimum."""
    first = runs[0]
    missed = {
        path: sorted(lines.intersection(*(run.missing_lines[path] for run in runs)))
        for path, lines in first.missing_lines.items()
    }
    total = sum(first.statements.values())
    percent = 100 * (total - sum(map(len, missed.values()))) / total if total else 0
    never_run = [
        f"{path}: never ran lines {', '.join(map(str, lines))}" for path, lines in missed.items() if lines
    ]
    return CheckResult(
        name="coverage",
        passed=percent > minimum or percent == 100,
        summary=f"{percent:.1f}% of {total} statements (needs over {minimum:g}%)",
        output="\n".join(never_run),
    )


def _run(runner: ToolRunner, files: Files, tool: str, arguments: list[str]) -> Result:
    with runner.laid_out(files) as sandbox:
        result = runner.run(sandbox, [sys.executable, "-P", "-m", tool, *arguments], max_output=20_000_000)
    if result.ending != "exited" or result.returncode not in (0, 1):
        raise _broken(tool, result)
    return result


def _broken(tool: str, result: Result) -> InterruptedBuildError:
    return InterruptedBuildError(f"The {tool} check could not run ({result.ending}): {result.output[-500:]}")


def _result(name: str, problems: list[str]) -> CheckResult:
    count = counted(len(problems), "problem") if problems else "no problems"
    return CheckResult(name=name, passed=not problems, summary=count, output="\n".join(problems[:200]))


def _python_files(source: Files) -> list[str]:
    return [path for path in source if path.endswith((".py", ".pyi"))]


def _relative(runner: ToolRunner, path: str) -> str:
    return Path(path).as_posix().removeprefix(f"{runner.folder}/")
