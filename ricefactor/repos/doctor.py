"""What `rice-factor doctor` says about the registered repositories."""

from collections.abc import Iterator

from django.conf import settings

from ricefactor.findings import Finding
from ricefactor.repos.models import Repository


def findings() -> Iterator[Finding]:
    """One for each repository that this machine should have and does not."""
    for repository in () if settings.REDIS_URL else Repository.objects.all():
        if not repository.is_local:
            fix = "Put the working tree back, or correct its path in the admin."
            yield Finding(
                f"Repository {repository}", False, f"{repository.path} is not a git repository.", fix
            )
