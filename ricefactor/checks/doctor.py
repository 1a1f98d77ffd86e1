"""What `rice-factor doctor` says about the sandbox."""

from collections.abc import Iterator

from executor.sandbox import can_overlay, probe
from ricefactor.checks.models import Environment
from ricefactor.lib.findings import Finding


def findings() -> Iterator[Finding]:
    """Whether unapproved code can be confined, and where an admin has let it run regardless."""
    sandbox = probe()
    if sandbox.available:
        copied = "" if can_overlay() else " It has no overlays, so a cached set-up is copied for each check."
        yield Finding("Sandbox", True, f"bubblewrap works.{copied}")
        return
    detail = f"{sandbox.reason} Checks, walkthroughs and builds run only if a person opts in."
    for environment in Environment.objects.filter(allow_unsandboxed=True):
        detail += f" Proposals for {environment.repository} run unconfined."
    yield Finding("Sandbox", False, detail, sandbox.hint)
