"""What a check's tests showed about a change, as it is stored and as the API gives it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field


class Tests(BaseModel):
    """What a check's JUnit report proves. Each name ends in the test's own."""

    ran: int = Field(0, description="How many tests ran with the change.")
    failed: list[str] = []
    messages: dict[str, str] = Field({}, description="What the first 100 of `failed` said.")
    failed_on_base: list[str] = Field([], description="Those of `failed` that fail without the change too.")
    proving: list[str] = Field([], description="They pass, and fail if only the change's tests are applied.")
    lost: list[str] = Field([], description="They ran on the base, and are now missing or skipped.")
    rewritten: list[str] = Field(
        [], description="As the base has them they fail, and the change edits them. `old_tests` says more."
    )
    edits_old_tests: bool = Field(False, description="If true, `rewritten` comes later, with `old_tests`.")
    unloaded: dict[str, str] = Field({}, description="Those of `failed` that are files which did not load.")
    not_run: list[str] = Field([], description="They ran on the base, and this run did not get to them.")
    flaky: list[str] = Field([], description="They failed, and passed on a retry by us or by the runner.")
    compared: bool = Field(False, description="If false, an empty `proving` or `lost` means “not known”.")


def rewrite_text(rewrite: Mapping[str, Any], failure_lines: int = 10) -> str:
    """Write a stored `Rewrite` as a small diff of the test's expectation, and how the old test fails."""
    lines = [f"- {line}" for line in rewrite["before"].splitlines()[:10]]
    lines += [f"+ {line}" for line in rewrite["after"].splitlines()[:10]]
    failure = [line for line in rewrite["failure"].splitlines() if line.strip()]
    if rewrite["did_not_load"]:  # The cause of a load error is at its end.
        failure = failure if len(failure) <= failure_lines else failure[-failure_lines:]
    opening = "The old test did not load" if rewrite["did_not_load"] else "The old test fails"
    lines.append(f"{opening}: " + ("\n".join(failure[:failure_lines]) or "no message"))
    if rewrite["path"]:
        place = ":".join(str(part) for part in (rewrite["path"], rewrite["line"]) if part)
        how = {
            "edited": "Edited in",
            "renamed": f"Renamed to {rewrite['new_name']} in",
            "deleted": "Deleted from",
            "indirect": "Its own lines are the same. The likeliest cause is the edit in",
        }
        lines.append(f"{how[rewrite['how']]} {place}")
    return "\n".join(lines)
