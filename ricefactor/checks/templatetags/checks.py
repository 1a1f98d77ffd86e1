"""The data behind the panels that checks add to the review page and the repository page."""

import json
from itertools import groupby
from typing import Any
from urllib.parse import quote

from django import template
from django.http import HttpRequest

from executor.detection import Suggestion
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import detecting, starting, verdict
from ricefactor.checks.check_evidence import uncovered_by_all
from ricefactor.checks.evidence import kind_for
from ricefactor.checks.models import NO_SANDBOX, Check, CheckResult, Environment, Planting, Trial, Walkthrough
from ricefactor.checks.project_files import follow_if_possible
from ricefactor.checks.reports import ComparedStep, Report
from ricefactor.checks.results import gather, stale_dependencies
from ricefactor.dashboard.views import is_live_refresh
from ricefactor.lib.hidden import spell_out
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import awaits_clone

register = template.Library()


@register.simple_tag
def suggestions_for(request: HttpRequest, repository: Repository) -> list[Suggestion]:
    """Return the untried suggestions. Those that a detection run offers, or is trying, are left out."""
    run = detecting.latest_run(repository)
    if is_live_refresh(request) or (run and run.is_active):
        return []
    findings = detecting.findings_of(run)
    tried = ["", *(check.name for check in findings.checks)] if findings and findings.works else []
    return [each for each in starting.suggestions_for(repository) if each.name not in tried]


@register.simple_tag
def detection_of(repository: Repository) -> dict[str, Any]:
    """Return the latest detection run, what it saw, and what adopting that would change."""
    run = detecting.latest_run(repository)
    findings = detecting.findings_of(run)
    changes = (
        detecting.differences(repository, findings)
        if findings and findings.works and findings.guessed
        else {}
    )
    return {
        "run": run,
        "findings": findings,
        "is_offered": bool(changes),
        "replaced": ", ".join(name for name, is_set in changes.items() if is_set),
        "proposal": detecting.open_proposal(repository) if changes else None,
    }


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
def count_passed(results: list[Trial]) -> int:
    """Count the results that passed, and await no recheck."""
    return sum(result.status == Trial.Status.PASSED and not result.recheck_status for result in results)


@register.filter
def ranges(numbers: list[int]) -> str:
    """Line numbers, with runs shortened: 3-5, 9."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


@register.filter
def line_notes(result: Planting) -> str:
    """The unnoticed faults as JSON, for the script that puts each on its line of the diff."""
    return json.dumps(
        [
            {"path": quote(each.path), "line": each.line, "before": spell_out(each.before)}
            | {"after": "" if each.is_removal else spell_out(each.after)}
            for each in result.survivors
        ]
    )


@register.simple_tag
def proof_of(artifact: Artifact) -> dict[str, Any]:
    """Return a change's evidence and verdict for the review page, and the consent that it may need."""
    gathered = gather(artifact)
    findings = verdict.findings(artifact.revision.flags, gathered)
    trials = [result for results in gathered.values() for result in results]
    uncovered = uncovered_by_all(gathered[kind_for(CheckResult)])
    return {
        "panels": list(gathered.items()),
        "first_kind": next((kind for kind, results in gathered.items() if results), None),
        "proven": [finding for finding in findings if finding.status == "passed"],
        "concerns": [finding for finding in findings if finding.status != "passed"],
        "uncovered": json.dumps({quote(path): lines for path, lines in uncovered.items()}),
        "is_open": bool(trials) and artifact.status in REVIEWABLE and not artifact.has_started(),
        "is_busy": any(trial.is_active and trial.pk and not trial.is_advisory for trial in trials),
        "lacks_sandbox": any(trial.error_code == NO_SANDBOX for trial in trials),
        "setup_inputs": stale_dependencies(artifact) if trials else [],
    }


@register.simple_tag
def settings_of(repository: Repository) -> dict[str, Any]:
    """Return the usual branch's checks, walkthroughs and environment, and each broken project file."""
    if not awaits_clone(repository):
        follow_if_possible(repository)
    return {
        "checks": Check.of(repository),
        "walkthroughs": Walkthrough.of(repository),
        "environment": Environment.of(repository),
        "broken": repository.project_files.exclude(error=""),
    }
