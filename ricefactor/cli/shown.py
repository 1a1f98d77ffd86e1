"""Remembers what `show` printed, so that `approve` binds to it as the review page's button would."""

from pathlib import Path

from ricefactor.approvals.models import Proposal
from ricefactor.lib.home import home_path


def remember_shown(proposal: Proposal) -> None:
    """Note the digest that is being printed."""
    _note(proposal).parent.mkdir(parents=True, exist_ok=True)
    _note(proposal).write_text(proposal.digest)


def digest_seen(proposal: Proposal) -> str:
    """The digest that was last printed; the current one if none was."""
    return (_note(proposal).exists() and _note(proposal).read_text()) or proposal.digest


def _note(proposal: Proposal) -> Path:
    return home_path() / "cache" / "shown" / str(proposal.pk)
