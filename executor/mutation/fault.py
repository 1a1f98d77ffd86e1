"""One planted fault."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """A replacement of text within one line.

    `before` occurs exactly once in that line, so these four fields are all that anyone needs to repeat it.
    """

    path: str
    #: Counted from 1 by line feeds, as git does.
    line: int
    before: str
    #: Empty, or Python's `pass`, if `before` is removed. `describe_fault` has the words for both cases.
    after: str

    def apply(self, source: bytes) -> bytes:
        """The file with the fault in it. Raises ValueError if the line is not the one that was planned on."""
        lines, before = source.split(b"\n"), self.before.encode()
        if not 0 < self.line <= len(lines) or lines[self.line - 1].count(before) != 1:
            raise ValueError(f"Line {self.line} of {self.path} does not hold `{self.before}` exactly once.")
        lines[self.line - 1] = lines[self.line - 1].replace(before, self.after.encode())
        return b"\n".join(lines)


def describe_fault(before: str, after: str) -> str:
    """The words that complete "No test fails if ...", with code between backticks."""
    return f"`{before}` is removed" if after in ("", "pass") else f"`{before}` is `{after}`"
