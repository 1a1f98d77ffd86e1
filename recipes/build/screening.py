"""Turns what the static detectors find into refusals, and into notes for the reviewer."""

from collections.abc import Sequence

from executor.cheats import Finding, scan_tests
from executor.cheats.assertions import tests_in
from executor.cheats.scan import parse
from recipes.errors import RefusedError
from recipes.files import Files

_SHOWN = 10


def screen(findings: Sequence[Finding], heading: str, error: type[RefusedError] = RefusedError) -> list[str]:
    """Raise `error` for the findings that refuse, and return the others."""
    if refused := [each for each in findings if each.refuse]:
        lines = [f"{each} [{each.kind.replace('_', ' ')}]" for each in refused[:_SHOWN]]
        more = [f"and {len(refused) - _SHOWN} more"] * (len(refused) > _SHOWN)
        raise error(f"{heading}: " + "; ".join(lines + more))
    return [str(each) for each in findings]


def screen_source(findings: Sequence[Finding]) -> list[str]:
    """A syntax error is no cheat: the tests fail on it, and a fix round can mend it."""
    return screen([each for each in findings if each.kind != "syntax_error"], "The code was refused")


def screen_tests(files: Files, visible: Files) -> tuple[list[str], list[str]]:
    """Refuses tests that certainly cannot fail.

    Returns notes on the doubtful ones, and those tests' names.
    """
    findings, doubted = scan_tests(files), {}
    functions = {
        (module.path, name): function
        for module in parse(files)[0]
        for name, function in tests_in(module).items()
    }
    for finding in (each for each in findings if each.doubtful and each.kind != "blanket_suppression"):
        for (path, name), function in functions.items():
            if path == finding.path and function.lineno <= finding.line <= (function.end_lineno or 0):
                doubted[path, name] = f"{path}::{name.replace('.', '::')}"
    some_are_sound = any(path in visible and (path, name) not in doubted for path, name in functions)
    excused = [each for each in findings if each.doubtful and each.refuse and some_are_sound]
    screen([each for each in findings if each not in excused], "The tests were refused")
    return [f"{each}. Check that it tests something." for each in excused], list(doubted.values())
