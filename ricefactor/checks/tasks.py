"""The jobs and periodic work of checks."""

from functools import partial

from executor.checks import clean_store
from ricefactor.checks import checking, flags, starting
from ricefactor.checks.models import Comparison, store_path
from ricefactor.checks.trials import abandon
from ricefactor.runs.jobs import job, periodic
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run

job("check", queue="checks", on_failure=checking.abandon)(checking.run_check)
job("try_check", queue="checks")(starting.try_on_branch)
job("examine", queue="checks", needs_repository=False, on_failure=flags.examination_failed)(
    flags.examine_in_background
)


@job("compare", queue="checks", on_failure=partial(abandon, Comparison))
def compare(run: Run, log: RunLog) -> None:
    """Loads Playwright only for those who use it."""
    from ricefactor.checks.comparing import run_comparison

    run_comparison(run, log)


@periodic(seconds=300)
def clean_up() -> None:
    """Remove this machine's abandoned scratch copies and unused set-ups."""
    clean_store(store_path())
