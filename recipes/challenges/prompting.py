"""What the challenger is told."""

from collections.abc import Sequence
from pathlib import Path

from executor.checks.testing import is_test_file
from recipes.agents.prompts import bullets, fenced, render, section
from recipes.challenges.claims import MAX_CLAIMS
from recipes.challenges.judging import checks_for_tests
from recipes.challenges.target import Target

#: How many characters of the diff, and of the request, the prompt holds.
_MAX_DIFF = _MAX_REQUEST = 100_000
_NO_REQUEST = "None was given, so only a regression can count."


def prompt_for(request: str, target: Target, known: Sequence[str], patch: Path, seconds: float) -> str:
    """Return the prompt. `patch` is the file in which the agent finds the whole diff."""
    commands = (
        f"To run one file, replace `{{files}}` with its path:\n\n{fenced(check.select)}"
        if check.select
        else f"All tests:\n\n{fenced(check.suite.command)}"
        for check in checks_for_tests(target.checks)
    )
    return render(
        "challenger",
        {
            "request": fenced(request[:_MAX_REQUEST]) if request.strip() else _NO_REQUEST,
            "diff": _diff(target),
            "patch": patch,
            "commands": "\n\n".join(commands),
            "known": section(
                "Already reported: do not repeat these", bullets(" ".join(each.split()) for each in known)
            ),
            "most": MAX_CLAIMS,
            "minutes": max(1, int(seconds // 60)),
        },
    )


def _diff(target: Target) -> str:
    """Return as much of the diff as fits: code before tests, and small files before large ones."""
    texts = {file.path: file.diff_text for file in target.change.files}
    shown, room = set(), _MAX_DIFF
    for path in sorted(texts, key=lambda path: (is_test_file(path, target.test_globs), len(texts[path]))):
        if len(texts[path]) <= room:
            shown.add(path)
            room -= len(texts[path])
    diff = fenced("".join(text for path, text in texts.items() if path in shown))
    left_out = [path for path in texts if path not in shown]
    return diff + (f"\n\nToo long to show here:\n\n{bullets(left_out[:200])}" if left_out else "")
