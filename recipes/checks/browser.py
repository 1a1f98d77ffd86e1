"""The built-in check `browser`, which walks a recipe's BrowserPlan through the application that was built."""

import os
from dataclasses import replace

from executor.browser.errors import BrowserError
from executor.checks.serve import AppNotServedError, AppStoppedError
from executor.text import counted
from recipes.checks.runner import ToolRunner
from recipes.errors import InterruptedBuildError
from recipes.files import Files
from recipes.model import Acceptance
from recipes.report import CheckResult


def browser_check(runner: ToolRunner, source: Files, acceptance: Acceptance) -> CheckResult:
    """Serve the code in the sandbox, with the build's own Python first on PATH, and walk the plan."""
    # Playwright is slow to import, and most recipes never need it.
    from executor.checks.faults import faults_in
    from executor.checks.walk import walk

    lines: list[str] = []
    env = {
        "PATH": f"{runner.environment.python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PYTHONPATH": os.pathsep.join(runner.import_path),
    }
    try:
        with runner.timed(), runner.laid_out(source) as sandbox:
            result = walk(
                replace(sandbox, env=env),
                acceptance.serve,
                acceptance.plan,
                cwd=runner.folder,
                log=lines.append,
                cancelled=runner.context.is_stopped,
            )
    except AppNotServedError as error:
        summary = "the app stopped" if isinstance(error, AppStoppedError) else "the app did not start"
        return CheckResult(name="browser", passed=False, summary=summary, output=str(error))
    except BrowserError as error:
        raise InterruptedBuildError(f"The browser check could not run: {error}") from error
    failure = (
        (len(result.steps), result.error.message) if result.error else next(faults_in(result.steps), None)
    )
    if failure:
        number, message = failure
        output = "\n".join([message, *lines[-50:]])
        return CheckResult(name="browser", passed=False, summary=f"step {number} failed", output=output)
    return CheckResult(
        name="browser",
        passed=True,
        summary=f"{counted(len(result.steps), 'step')} passed",
        output="\n".join(lines[-50:]),
    )
