"""Cuts a test's output so that its failure's message stays."""

import re

#: The line with which a test runner begins to tell of a failure.
_FAILURE = re.compile(
    r"^[ \t]*(E {3}|[✖●] |not ok |--- FAIL|panic: |thread .* panicked"
    r"|[\w.]*(Error|Exception)\b[^\n:]{0,40}:)",
    re.MULTILINE,
)
_CUT = "[… left out …]\n"


def shortened(output: str, limit: int) -> str:
    """Return at most `limit` characters: the start of the first failure, and the output's end."""
    if len(output) <= limit:
        return output
    if (failure := _FAILURE.search(output)) and failure.start() > limit // 8:
        output = _CUT + output[failure.start() :]
    if len(output) <= limit:
        return output
    end = output[-(limit // 4) :]
    end = end.partition("\n")[2] or end
    return f"{output[: limit - len(end) - len(_CUT) - 1]}\n{_CUT}{end}"
