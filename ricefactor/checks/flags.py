"""Flagging a revision that weakens tests. A flag is for the reviewer's eye, and rules out auto-approval."""

import json
import sys
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from executor import processes
from recipes.cheats import needs_reading
from ricefactor import live, quick
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import FINAL
from ricefactor.approvals.policy import policy_of
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.checks import examiner
from ricefactor.checks.models import Check, Examination
from ricefactor.errors import Refusal
from ricefactor.runs.actions import enqueue
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.text import storable

#: The flag that stands in until a worker has looked, so that policy never approves an unread change.
UNEXAMINED = "not_examined_yet"
#: Up to this much source is parsed within the request, which holds the database's write lock.
_AT_ONCE_CHARACTERS = 6_000
#: Parsing a large change takes seconds. One that is decided within this time is spared that.
_GRACE = timedelta(seconds=0.5)


def _attach(revision: Revision, kinds: list[str], notes: list[str]) -> None:
    revision.flags = [*(flag for flag in revision.flags if flag != UNEXAMINED), *kinds]
    revision.notes = [*revision.notes, *map(storable, notes)]
    revision.save(update_fields=["flags", "notes"])


def _enqueue(revision: Revision) -> None:
    artifact, params = revision.artifact, {"revision": revision.pk}
    enqueue(
        None,
        "examine",
        f"Examine: {artifact}",
        repository=artifact.repo,
        subject_id=artifact.pk,
        params=params,
    )


def flag(actor: User, artifact: Artifact) -> None:
    """Examine a newly prepared change now if that is quick, and otherwise on a worker."""
    revision = artifact.revision
    files = examiner.changed_files(revision.change) if revision.change else []
    size = sum(len(file.before or "") + len(file.after or "") for file in files)
    if size > _AT_ONCE_CHARACTERS and any(map(needs_reading, files)):
        _attach(revision, [UNEXAMINED], [])
        checked = quick.first(Check, repository_id=artifact.repository_id)
        if actor.token and not (checked or policy_of(artifact).auto_approve_paths):
            Examination.objects.create(revision=revision)
        else:  # A person or the policy is waiting for the answer.
            _enqueue(revision)
    elif (found := examiner.examine(files))[0]:
        _attach(revision, *found)


def queue_due_examinations() -> None:
    """Hand to a worker the changes that were put off and are still undecided."""
    due = Examination.objects.filter(created_at__lte=timezone.now() - _GRACE)
    if not due.exists():
        return
    with transaction.atomic():
        taken = due.filter(pk__in=list(due.select_for_update().values_list("pk", flat=True)))
        for examination in taken.exclude(revision__artifact__status__in=FINAL):
            _enqueue(examination.revision)
        taken.delete()


@transaction.atomic
def _conclude(run: Run, kinds: list[str], notes: list[str]) -> None:
    revision = Revision.objects.get(pk=run.params["revision"])
    artifact = revision.artifact
    artifact.lock()
    if UNEXAMINED in revision.flags:
        _attach(revision, kinds, notes)
        gate.reconsider(artifact)
        live.announce(artifact.pk, live.CHANGES)


def examine_in_background(run: Run, log: RunLog) -> None:
    """The job. Parsing takes place in a child process, where it cannot slow the server's requests."""
    change = bytes(Revision.objects.get(pk=run.params["revision"]).packed_change or b"")
    command = [sys.executable, "-P", "-m", examiner.__name__]
    result = processes.run(command, stdin=change, cancelled=log.cancelled.is_set)
    if not result.ok:
        raise Refusal(
            "EXAMINE_FAILED", f"The change was not examined ({result.ending}). {result.stderr[-500:]}"
        )
    kinds, notes = json.loads(result.stdout)
    log("\n".join(notes) or "Nothing to flag.")
    _conclude(run, kinds, notes)


def examination_failed(run: Run) -> None:
    """What could not be examined stays flagged."""
    _conclude(run, ["unexamined"], run.errors)
