"""What can be refactored in a repository on this machine, for the dashboard and `doctor`."""

from dataclasses import dataclass
from pathlib import Path

from executor.code.capabilities import CapabilityRegistry
from executor.code.refactor.servers.catalog import SERVERS, locate

OPERATIONS = ("rename_symbol", "move_file", "extract_interface", "enforce_dependency")
BUILT_IN = "the built-in Python engine"
NAME_MATCHING = "name matching"


@dataclass(frozen=True)
class LanguageSupport:
    """One row of the table. `install` is the command that gets a missing server; empty if none is."""

    language: str
    operations: dict[str, bool | str]
    engine: str
    install: str = ""


def capability_table(root: Path) -> list[LanguageSupport]:
    """Each language of the registry, with the repository's override, and the engine that would be used."""
    rows = []
    for language, listed in CapabilityRegistry(root).table().items():
        operations: dict[str, bool | str] = {name: listed.get(name, False) for name in OPERATIONS}
        server = SERVERS.get(language)
        if not server:
            rows.append(
                LanguageSupport(language, operations, BUILT_IN if language == "python" else "text only")
            )
        elif locate(server, root):
            rows.append(LanguageSupport(language, operations, server.name))
        else:
            rows.append(LanguageSupport(language, operations, NAME_MATCHING, server.install))
    return rows
