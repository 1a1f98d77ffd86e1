"""Finding a reported test in the source files that declare it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from executor.cheats.inventory import python_inventory
from executor.cheats.languages import GRAMMARS, Source
from executor.cheats.syntax import Module
from executor.code.change import States
from executor.text import decode_bytes


def declared_tests(files: States) -> Iterator[tuple[str, str]]:
    """The name and body of each test in the files whose language we can parse."""
    for path, state in files.items():
        suffix = PurePosixPath(path).suffix
        with suppress(SyntaxError, ValueError, RecursionError):
            if state and suffix == ".py":
                cases = python_inventory(Module(path, decode_bytes(state.data))).cases
                yield from ((case.name.rpartition(".")[2], case.body) for case in cases)
            elif state and suffix in GRAMMARS:
                cases = Source(path, decode_bytes(state.data)).inventory().cases
                yield from ((case.name, case.body) for case in cases)


def names_in_source(reported: str) -> set[str]:
    """What a reported test may be called in its file. Runners add groups before it and parameters after."""
    own = re.sub(r"^#\d+ |\[.*\]$|\(\)$", "", reported).rpartition("::")[2]
    words = own.split(" ")
    return {own.partition("/")[0], *(" ".join(words[start:]) for start in range(len(words)))}
