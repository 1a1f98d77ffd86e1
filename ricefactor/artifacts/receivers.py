"""What artifacts add to the gate and the audit trail."""

from pathlib import PurePosixPath
from typing import Any

from django.dispatch import receiver

from executor.code.audit import save_diff
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.signals import Blocks, Unmet, requirements
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.audit.integrity import rebuilt
from ricefactor.repos.models import Repository

_FLAGS = {
    "capability_override": "It changes the capability override, so a person must approve it.",
    "import_cycle": "After this move the order of imports matters, so a person must approve it.",
    "name_match": "The refactor matched by name alone, so a person must approve it.",
}


@receiver(requirements)
def flags_need_a_person(proposal: Proposal, **_: Any) -> list[Unmet]:
    """Whatever the engine flagged is never approved automatically."""
    artifact = proposal.specific
    flags = artifact.revision.flags if isinstance(artifact, Artifact) else ()
    return [
        Unmet(flag.upper(), _FLAGS.get(flag, f"Flagged: {flag}."), Blocks.AUTO_APPROVAL) for flag in flags
    ]


@receiver(rebuilt)
def restore_diffs(repository: Repository, **_: Any) -> None:
    """Write again each diff file that an execution's entry names."""
    for details in repository.audit_entries.filter(action="artifact.executed").values_list(
        "details", flat=True
    ):
        revision = Revision.objects.filter(digest=details["digest"]).first() if details.get("diff") else None
        if revision and revision.change:
            save_diff(repository.root, PurePosixPath(details["diff"]).stem, revision.change.diff)
