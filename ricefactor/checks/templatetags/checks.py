"""The data behind the panels that checks add to the inbox, the review page and the repository page."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote
from uuid import UUID

from django import template

from ricefactor.approvals.models import REVIEWABLE, Proposal
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import starting, verdict
from ricefactor.checks.models import Environment
from ricefactor.checks.reports import ComparedStep, Report
from ricefactor.checks.results import NO_SANDBOX, comparisons_of, results_of, stale_dependencies
from ricefactor.repos.models import Repository

register = template.Library()
register.simple_tag(starting.suggestions_for)


@register.filter
def differing(report: Report) -> list[tuple[int, ComparedStep, bool]]:
    """The number of each step that differs, the step, and whether no earlier one had the same pictures."""
    pictures = [(step.before, step.after) for step in report.steps]
    return [
        (at + 1, step, pictures.index(pictures[at]) == at)
        for at, step in enumerate(report.steps)
        if step.differs and not report.after_error
    ]


@register.filter
def ranges(numbers: list[int]) -> str:
    """Line numbers, with runs shortened: 3-5, 9."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


@register.simple_tag
def proof_of(artifact: Artifact) -> dict[str, Any]:
    """The results and comparisons of the current digest, and which say-so a reviewer could give."""
    results, comparisons = results_of(artifact), comparisons_of(artifact)
    findings, trials = (
        verdict.findings(artifact.revision.flags, results, comparisons),
        [*results, *comparisons],
    )
    uncovered = {quote(path): lines for path, lines in verdict.uncovered_by_all(results).items()}
    return {
        "results": results,
        "comparisons": comparisons,
        "passed": sum(result.status == result.Status.PASSED for result in results),
        "proven": [finding for finding in findings if finding.status == "passed"],
        "concerns": [finding for finding in findings if finding.status != "passed"],
        "uncovered": json.dumps(uncovered),
        "is_open": bool(trials) and artifact.status in REVIEWABLE and not artifact.has_started(),
        "is_busy": any(trial.is_active and trial.pk for trial in trials),
        "lacks_sandbox": any(trial.error_code == NO_SANDBOX for trial in trials),
        "setup_inputs": stale_dependencies(artifact) if trials else [],
    }


@register.simple_tag
def verdicts_of(proposals: Sequence[Proposal]) -> dict[UUID, list[verdict.Finding]]:
    """The findings about each proposal on a page of the inbox."""
    return verdict.verdicts_of([proposal.pk for proposal in proposals])


@register.filter
def verdict_for(verdicts: dict[UUID, list[verdict.Finding]], proposal: Proposal) -> list[verdict.Finding]:
    """One entry of `verdicts_of`."""
    return verdicts.get(proposal.pk, [])


@register.simple_tag
def environment_of(repository: Repository) -> Environment:
    """How the repository's code is run."""
    return Environment.of(repository)
