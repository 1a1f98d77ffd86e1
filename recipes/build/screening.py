"""Turns what the static detectors find into refusals, and into notes for the reviewer."""

from collections.abc import Sequence

from executor.cheats import Finding
from recipes.errors import RefusedError

_SHOWN = 10


def screen(findings: Sequence[Finding], heading: str) -> list[str]:
    """Raises RefusedError for the findings that refuse, and returns the others."""
    if refused := [each for each in findings if each.refuse]:
        lines = [f"{each} [{each.kind.replace('_', ' ')}]" for each in refused[:_SHOWN]]
        more = [f"and {len(refused) - _SHOWN} more"] * (len(refused) > _SHOWN)
        raise RefusedError(f"{heading}: " + "; ".join(lines + more))
    return [str(each) for each in findings]


def screen_source(findings: Sequence[Finding]) -> list[str]:
    """A syntax error is no cheat: the tests fail on it, and a fix round can mend it."""
    return screen([each for each in findings if each.kind != "syntax_error"], "The code was refused")
