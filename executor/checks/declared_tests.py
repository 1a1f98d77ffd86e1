"""Finding a reported test in the source files that declare it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from executor.cheats.inventory import Case, python_inventory
from executor.cheats.languages import GRAMMARS, Source
from executor.cheats.syntax import Module
from executor.code.change import States
from executor.text import decode_bytes


def declared_tests(files: States) -> Iterator[tuple[str, str]]:
    """The name and body of each test in the files whose language we can parse."""
    for path, state in files.items():
        for case in cases_in(path, decode_bytes(state.data)) if state else ():
            yield case.name.rpartition(".")[2] if path.endswith(".py") else case.name, case.body


def cases_in(path: str, text: str) -> list[Case]:
    """The tests that one file declares. It has none if it cannot be parsed."""
    suffix = PurePosixPath(path).suffix
    with suppress(SyntaxError, ValueError, RecursionError):
        if suffix == ".py":
            return python_inventory(Module(path, text)).cases
        if suffix in GRAMMARS:
            return Source(path, text).inventory().cases
    return []


def names_in_source(reported: str) -> set[str]:
    """What a reported test may be called in its file. Runners add groups before it and parameters after."""
    own = re.sub(r"^#\d+ |\[.*\]$|\(\)$", "", reported).rpartition("::")[2]
    words = own.split(" ")
    return {own.partition("/")[0], *(" ".join(words[start:]) for start in range(len(words)))}
