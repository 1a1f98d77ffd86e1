"""What is proven about a proposal, and what needs a person's eye.

The inbox, the review page and the terminal all say it in these words.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

from django.utils.text import capfirst

from executor.text import name_some
from ricefactor.artifacts.models import Artifact, flag_label
from ricefactor.checks.evidence import Evidence, kinds
from ricefactor.checks.finding import Finding
from ricefactor.checks.flags import LOST_TESTS, UNEXAMINED
from ricefactor.checks.results import gather


def verdict_of(artifact: Artifact) -> list[Finding]:
    """Return the findings about a change's current revision, the worst first."""
    return findings(artifact.revision.flags, gather(artifact))


def verdicts_of(ids: Sequence[UUID]) -> dict[UUID, list[Finding]]:
    """Return the verdicts for a page of a list, with one query for each kind of evidence."""
    rows = Artifact.objects.filter(pk__in=ids).select_related("current")
    artifacts = {
        each.pk: each for each in rows.only("digest", "current__flags", "current__merged", "current__same_as")
    }
    stored = defaultdict(list)
    for kind in kinds():
        for result in kind.shown(artifact__in=artifacts).defer(*kind.large_fields):
            if result.digest in artifacts[result.artifact_id].tried_digests():
                stored[result.artifact_id, kind].append(result)
    return {
        pk: findings(each.revision.flags, {kind: kind.arrange(stored[pk, kind]) for kind in kinds()})
        for pk, each in artifacts.items()
    }


def findings(flags: list[str], gathered: Mapping[Evidence[Any], list[Any]]) -> list[Finding]:
    """Return the findings, the worst first. Nothing counts as passed while a recheck is owed."""
    found = findings_as_run(flags, gathered)
    old = [(kind, each) for kind, results in gathered.items() for each in results if each.recheck_status]
    if not old:
        return found
    before = f"The results of {name_some([each.label for _, each in old])} are from before the branch moved"
    if all(each.recheck_status in each.ACTIVE for _, each in old):
        moved = Finding("running", "Checking again", f"{before}, and are being run again.", old[0][0].key)
    else:
        moved = Finding("warning", "Merge not checked", f"{before}. Run the checks again.", old[0][0].key)
    return _worst_first([moved, *(each for each in found if each.status != "passed")])


def findings_as_run(flags: list[str], gathered: Mapping[Evidence[Any], list[Any]]) -> list[Finding]:
    """Return the findings that these flags and results give, wherever the branch is now."""
    found = list(_of_flags(flags))
    for kind, results in gathered.items():
        others = [each for other in gathered if other is not kind for each in gathered[other]]
        lines = kind.findings_among(results, others)
        found += [each._replace(anchor=each.anchor or kind.key) for each in lines]
        for each in (each for each in results if each.overridden_by_id):
            ended = "did not run" if each.why_not_run else "failed"
            detail = f"{each.name} {ended}, and an admin overrode it: {each.override_reason[:200]}"
            found.append(Finding("warning", f"{kind.noun.capitalize()} overridden", detail, kind.key))
    return _worst_first(found)


def _worst_first(found: list[Finding]) -> list[Finding]:
    return sorted(
        found, key=lambda each: ("failed", "warning", "running", "note", "passed").index(each.status)
    )


def _of_flags(flags: list[str]) -> Iterator[Finding]:
    if UNEXAMINED in flags:
        yield Finding("running", "Examining", "The diff is being read for weakened tests.", "notices")
    if names := [flag_label(flag) for flag in flags if flag not in (UNEXAMINED, LOST_TESTS)]:
        yield Finding("warning", "Flagged", capfirst(name_some(names)), "notices")
