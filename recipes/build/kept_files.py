"""Finds held-out tests that their writer has saved in the agent's own folders, which every role can read."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from recipes.files import Files

#: How much of a file's end is searched, in bytes.
_MOST_SEARCHED = 16 * 2**20
#: A held-out file is recognised by its lines of at least this many characters.
_SHORTEST_LINE = 12


class KeptFiles:
    """Make it before the step. It notes the size of each file in `folders`, leaving out those in `hidden`."""

    def __init__(self, folders: Sequence[Path], hidden: Sequence[Path]) -> None:
        self._folders, self._hidden = folders, {path.resolve() for path in hidden}
        self._before = dict(self._sizes())

    def holding(self, held_out: Files, prompt: str) -> list[str]:
        """Return the files whose new part holds a held-out file, as text or inside JSON.

        What the prompt quotes does not count, so that an agent may log its prompts.
        """
        wanted = [lines for text in held_out.values() if len(lines := _long_lines(text)) > 1]
        wanted = [lines for lines in wanted if not all(line in prompt for line in lines)]
        found = []
        for path, size in self._sizes() if wanted else ():
            if (growth := size - self._before.get(path, 0)) > 0:
                text = _end_of(path, size, growth)
                if any(all(_is_in(line, text) for line in lines) for lines in wanted):
                    found.append(str(path))
        return found

    def _sizes(self) -> Iterator[tuple[Path, int]]:
        paths = list(self._folders)
        for top in self._folders:
            for parent, folders, names in os.walk(top.resolve()):
                folders[:] = [name for name in folders if Path(parent, name) not in self._hidden]
                paths += [Path(parent, name) for name in names]
        for path in dict.fromkeys(paths):
            with suppress(OSError):  # Another recipe's agent may be at work here.
                if path.is_file() and not path.is_symlink():
                    yield path, path.stat().st_size


def _long_lines(text: str) -> set[str]:
    return {line for line in map(str.strip, text.splitlines()) if len(line) >= _SHORTEST_LINE}


def _is_in(line: str, text: str) -> bool:
    return any(
        form in text for form in (line, json.dumps(line)[1:-1], json.dumps(line, ensure_ascii=False)[1:-1])
    )


def _end_of(path: Path, size: int, length: int) -> str:
    with suppress(OSError), path.open("rb") as file:
        file.seek(size - min(length, _MOST_SEARCHED))
        return file.read(_MOST_SEARCHED).decode(errors="replace")
    return ""
