"""What `rice-factor doctor` says about single sign-on."""

from collections.abc import Iterator

from ricefactor.lib.errors import Refusal
from ricefactor.lib.findings import Finding
from ricefactor.people.sign_on import active_provider, check_provider


def findings() -> Iterator[Finding]:
    """Whether the provider answers, if there is one."""
    if provider := active_provider():
        try:
            check_provider(provider)
        except Refusal as refusal:
            yield Finding("Single sign-on", False, refusal.message, "Correct it under People.")
        else:
            yield Finding("Single sign-on", True, f"{provider.issuer} answers.")
