"""What `rice-factor doctor` says about recipe builds."""

from collections.abc import Iterator

from executor.agents import choose_agent
from recipes import SetupError
from ricefactor.lib.findings import Finding


def findings() -> Iterator[Finding]:
    """Whether there is an agent to build with."""
    try:
        yield Finding("Build agent", True, choose_agent().label)
    except SetupError as error:
        yield Finding("Build agent", False, "Recipes can be planned, but not built.", str(error))
