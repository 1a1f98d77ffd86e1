"""Says what a proposed project file alters, compared with the one on its branch."""

from collections.abc import Iterator, Mapping
from typing import Any

from executor.checks import CheckSettings, ProjectFile
from ricefactor.checks.models import BranchFile, Check, Environment, Walkthrough
from ricefactor.checks.passwords import sealed
from ricefactor.checks.project_files import file_values
from ricefactor.checks.schemas import Alteration

_SETTINGS = {
    "setup_command": "the set-up command",
    "setup_inputs": "the set-up inputs",
    "tools": "the tools",
    "services": "the services",
    "env": "the variables",
    "serve_command": "the serve command",
    "serve_timeout": "the app's time to start",
}
#: A check's fields, what they are called, and whether a change to one may let more through.
_FIELDS = {
    "command": ("the command", True),
    "junit": ("the test report", True),
    "coverage": ("the coverage report", True),
    "select": ("the command for chosen files", True),
    "timeout": ("the time limit", False),
}


def alterations(row: BranchFile, file: ProjectFile | None) -> list[Alteration]:
    """Return each difference that `file` would make. Those that may let more through come first."""
    repository, new = row.repository, file or ProjectFile()
    checks, old_environment = Check.of(repository, row.branch), Environment.of(repository, row.branch)
    new_environment = Environment.own(repository).beside(file_values(file))
    found = [
        *_of_checks(checks, _kept_checks(row, new), new),
        *_of_walkthroughs(row, new),
        *_of_environment(old_environment, new_environment, has_checks=bool(checks)),
    ]
    return sorted(found, key=lambda each: (not each.weakens, not each.summary.startswith("Removes")))


def _kept_checks(row: BranchFile, new: ProjectFile) -> set[str]:
    """Return the names of the repository's own checks that would still hold beside this file."""
    own = row.repository.checks.filter(file=None)
    return {each.name for each in own if not (each.detected and new.checks)}


def _of_checks(current: Any, kept: set[str], new: ProjectFile) -> Iterator[Alteration]:
    old: dict[str, Check] = {each.name: each for each in current}
    for name in sorted(old.keys() - new.checks.keys() - kept):
        yield Alteration(summary=f"Removes the check {name}", before=old[name].command, weakens=True)
    for name, check in new.checks.items():
        if name in kept:
            yield Alteration(
                summary=f"Its check {name} has no effect, since an admin has set one of that name"
            )
        elif name in old:
            yield from _of_check(name, old[name], check)
        else:
            kind = "check" if check.required else "optional check"
            yield Alteration(summary=f"Adds the {kind} {name}", after=check.command)


def _of_check(name: str, old: Check, new: CheckSettings) -> Iterator[Alteration]:
    if old.required != new.required:
        now = "required" if new.required else "optional"
        yield Alteration(summary=f"Makes the check {name} {now}", weakens=old.required)
    for field, (words, matters) in _FIELDS.items():
        if (before := getattr(old, field)) != (after := getattr(new, field)):
            yield _difference(f"{words} of the check {name}", before, after, matters and bool(before))
    if old.fault_budget != new.fault_budget:
        before, after = ("" if each is None else f"{each} s" for each in (old.fault_budget, new.fault_budget))
        yield _difference(f"the time for planted faults of the check {name}", before, after, after == "0 s")


def _of_walkthroughs(row: BranchFile, new: ProjectFile) -> Iterator[Alteration]:
    old = {each.name: each for each in Walkthrough.objects.filter(file=row)} if row.pk else {}
    for name in sorted(old.keys() - {each.name for each in new.walkthroughs}):
        yield Alteration(summary=f"Removes the walkthrough {name}", weakens=True)
    kept = {each.name for each in row.repository.walkthroughs.filter(file=None, detected=False)}
    for each in new.walkthroughs:
        if each.name in kept:
            summary = f"Its walkthrough {each.name} has no effect, since the server has one of that name"
            yield Alteration(summary=summary)
            continue
        if (earlier := old.get(each.name)) is None:
            yield Alteration(summary=f"Adds the walkthrough {each.name}")
            continue
        if earlier.required != each.required:
            now = "required" if each.required else "optional"
            yield Alteration(summary=f"Makes the walkthrough {each.name} {now}", weakens=earlier.required)
        if sealed(each.plan, earlier.plan) != earlier.plan:
            yield Alteration(summary=f"Changes the walkthrough {each.name}", weakens=earlier.required)


def _of_environment(old: Environment, new: Environment, *, has_checks: bool) -> Iterator[Alteration]:
    for field, words in _SETTINGS.items():
        if (before := getattr(old, field)) != (after := getattr(new, field)):
            # A variable such as PYTEST_ADDOPTS, the set-up, or a missing service can switch tests off.
            loses_service = field == "services" and not set(before) <= set(after)
            weakens = has_checks and (field in ("env", "setup_command") or loses_service)
            weakens |= field in ("setup_command", "serve_command") and bool(before)
            yield _difference(words, before, after, weakens)


def _difference(what: str, before: object, after: object, weakens: bool) -> Alteration:
    verb = "Changes" if before and after else "Sets" if after else "Removes"
    return Alteration(summary=f"{verb} {what}", before=_shown(before), after=_shown(after), weakens=weakens)


def _shown(value: object) -> str:
    if isinstance(value, Mapping):
        return "\n".join(f"{key}={each}" for key, each in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value)
