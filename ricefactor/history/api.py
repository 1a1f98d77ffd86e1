"""API routes for the audit trail."""

from typing import Any

from ninja import Router

from executor.text import storable
from ricefactor.audit.models import AuditEntry
from ricefactor.history import integrity
from ricefactor.history.removal import remove_repository
from ricefactor.history.views import visible_entries
from ricefactor.lib.schemas import Page
from ricefactor.repos.actions import find_repository
from ricefactor.repos.api import router as repositories
from ricefactor.repos.schemas import RepositoryOut
from ricefactor.web.api import ApiRequest, Limit, paginate

router = Router(tags=["Audit"])


@router.get("/audit", response=Page[dict[str, Any]])
def list_entries(
    request: ApiRequest, limit: Limit, repo: str = "", subject_id: str = "", cursor: str = ""
) -> dict[str, Any]:
    """Newest first. Entries that concern no repository are for admins."""
    entries = visible_entries(request.auth)
    if repo:
        entries = entries.filter(repository=find_repository(request.auth, repo))
    if subject_id:
        entries = entries.filter(subject_id=storable(subject_id))
    return paginate(entries, AuditEntry.to_dict, cursor, limit, by="id")


@router.get("/repos/{name}/audit/verify", response=integrity.Verification)
def verify_chain(request: ApiRequest, name: str) -> integrity.Verification:
    """Check a repository's chain, and name the first entry that was edited, removed or cut off."""
    return integrity.verify(find_repository(request.auth, name))


@repositories.delete("/repos/{name}", response=RepositoryOut)
def remove(request: ApiRequest, name: str) -> RepositoryOut:
    """Stop managing a repository. Its open proposals are rejected, and its history stays. Admins only."""
    repository = find_repository(request.auth, name)
    remove_repository(request.auth, repository)
    return RepositoryOut.of(repository)
