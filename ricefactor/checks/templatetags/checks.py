"""The data behind the panels that checks add to the review page and the repository page."""

from typing import Any

from django import template

from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.models import Consent, Environment
from ricefactor.checks.reports import Report, Step
from ricefactor.checks.results import NO_SANDBOX, consents_of, results_of
from ricefactor.checks.schemas import comparisons_of
from ricefactor.checks.trials import setup_of
from ricefactor.repos.models import Repository

register = template.Library()


def _worth_opening(report: Report) -> list[tuple[Step, bool]]:
    """Each step, and whether it shows a difference that no earlier step has shown."""
    pictures = [(step.before, step.after) for step in report.steps]
    return [
        (step, step.differs and pictures.index(pictures[at]) == at) for at, step in enumerate(report.steps)
    ]


@register.simple_tag
def proof_of(artifact: Artifact) -> dict[str, Any]:
    """The results and comparisons of the current digest, and which say-so a reviewer could give."""
    results, comparisons = results_of(artifact), comparisons_of(artifact)
    if not results and not comparisons:
        return {}
    consents, setup = consents_of(artifact), setup_of(Environment.of(artifact.repo))
    reports = [(comparison, Report.model_validate(comparison.report)) for comparison in comparisons]
    trials = [*results, *comparisons]
    return {
        "results": results,
        "passed": sum(result.status == result.Status.PASSED for result in results),
        "comparisons": [(comparison, report, _worth_opening(report)) for comparison, report in reports],
        "is_open": artifact.status in REVIEWABLE and not artifact.has_started(),
        "is_busy": any(trial.is_active and trial.pk for trial in trials),
        "lacks_sandbox": any(trial.error_code == NO_SANDBOX for trial in trials),
        "setup_inputs": setup.inputs_among(artifact.touched_paths())
        if setup and Consent.Kind.SETUP not in consents
        else [],
    }


@register.simple_tag
def environment_of(repository: Repository) -> Environment:
    """How the repository's code is run."""
    return Environment.of(repository)
