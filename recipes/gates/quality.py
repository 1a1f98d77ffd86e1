"""The quality gates: pyright, ruff, pytest and coverage."""

import json
import sys
from pathlib import Path

from executor.processes import Result
from executor.text import counted
from recipes.errors import InterruptedBuildError
from recipes.files import Files
from recipes.gates.green import Verdict
from recipes.gates.runner import GateRunner
from recipes.report import GateResult

# Syntax errors, undefined and unused names, and the like. Fixed here, as ruff's own default changes.
_RUFF_RULES = "E4,E7,E9,F"


def quality_gates(runner: GateRunner, source: Files, verdict: Verdict) -> list[GateResult]:
    """Runs the configured gates. The tests, and their coverage, are always among them."""
    chosen = [gate for gate in (pyright, ruff) if gate.__name__ in runner.config.required_quality_gates]
    tests = GateResult(name="pytest", passed=not verdict.problem, summary=f"{len(verdict.passed_ids)} passed")
    return [*(gate(runner, source) for gate in chosen), tests, coverage(verdict, runner.config.min_coverage)]


def pyright(runner: GateRunner, source: Files) -> GateResult:
    """Type errors in the source. Tests are left out: they pass wrong types on purpose."""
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
        return _gate("pyright", ["some source files are in folders that pyright leaves out"])
    problems = [
        f"{_relative(runner, each['file'])}:{each.get('range', {}).get('start', {}).get('line', 0) + 1}: "
        + " ".join(each["message"].split())
        for each in report["generalDiagnostics"]
        if each["severity"] == "error"
    ]
    return _gate("pyright", problems)


def ruff(runner: GateRunner, source: Files) -> GateResult:
    """Lint in the source, under no settings but ours."""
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
    return _gate("ruff", problems)


def coverage(verdict: Verdict, minimum: float) -> GateResult:
    """The share of the source's statements that any test ran. It has to be over the minimum."""
    first = verdict.runs[0]
    missed = {
        path: sorted(lines.intersection(*(run.missing_lines[path] for run in verdict.runs)))
        for path, lines in first.missing_lines.items()
    }
    total = sum(first.statements.values())
    percent = 100 * (total - sum(map(len, missed.values()))) / total if total else 0
    never_run = [
        f"{path}: never ran lines {', '.join(map(str, lines))}" for path, lines in missed.items() if lines
    ]
    return GateResult(
        name="coverage",
        passed=percent > minimum or percent == 100,
        summary=f"{percent:.1f}% of {total} statements (needs over {minimum:g}%)",
        output="\n".join(never_run),
    )


def _run(runner: GateRunner, files: Files, tool: str, arguments: list[str]) -> Result:
    with runner.laid_out(files) as sandbox:
        result = runner.run(sandbox, [sys.executable, "-P", "-m", tool, *arguments], max_output=20_000_000)
    if result.ending != "exited" or result.returncode not in (0, 1):
        raise _broken(tool, result)
    return result


def _broken(tool: str, result: Result) -> InterruptedBuildError:
    return InterruptedBuildError(f"The {tool} gate could not run ({result.ending}): {result.output[-500:]}")


def _gate(name: str, problems: list[str]) -> GateResult:
    count = counted(len(problems), "problem") if problems else "no problems"
    return GateResult(name=name, passed=not problems, summary=count, output="\n".join(problems[:200]))


def _python_files(source: Files) -> list[str]:
    return [path for path in source if path.endswith((".py", ".pyi"))]


def _relative(runner: GateRunner, path: str) -> str:
    return Path(path).as_posix().removeprefix(f"{runner.folder}/")
