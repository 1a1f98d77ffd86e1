"""The acceptance gate: a recipe's BrowserPlan, walked through the application that was built."""

import os
import time
from dataclasses import replace

from executor.browser.errors import BrowserError
from executor.checks.serve import AppNotServedError, AppStoppedError
from executor.text import counted
from recipes.errors import InterruptedBuildError
from recipes.files import Files
from recipes.gates.runner import GateRunner
from recipes.model import Acceptance
from recipes.report import GateResult


def browser_gate(runner: GateRunner, source: Files, acceptance: Acceptance) -> GateResult:
    """Serves the code in the sandbox, with the build's own Python first on PATH."""
    # Playwright is slow to import, and most recipes never need it.
    from executor.checks.faults import faults_in
    from executor.checks.walk import walk

    lines: list[str] = []
    env = {
        "PATH": f"{runner.environment.python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PYTHONPATH": os.pathsep.join(runner.import_path),
    }
    began = time.monotonic()
    try:
        with runner.laid_out(source) as sandbox:
            result = walk(
                replace(sandbox, env=env),
                acceptance.serve,
                acceptance.plan,
                cwd=runner.folder,
                log=lines.append,
                cancelled=runner.cancelled,
            )
    except AppNotServedError as error:
        summary = "the app stopped" if isinstance(error, AppStoppedError) else "the app did not start"
        return GateResult(name="browser", passed=False, summary=summary, output=str(error))
    except BrowserError as error:
        raise InterruptedBuildError(f"The browser gate could not run: {error}") from error
    finally:
        runner.seconds += time.monotonic() - began
        runner.check_stop()
    failure = (
        (len(result.steps), result.error.message) if result.error else next(faults_in(result.steps), None)
    )
    if failure:
        number, message = failure
        output = "\n".join([message, *lines[-50:]])
        return GateResult(name="browser", passed=False, summary=f"step {number} failed", output=output)
    return GateResult(
        name="browser",
        passed=True,
        summary=f"{counted(len(result.steps), 'step')} passed",
        output="\n".join(lines[-50:]),
    )
