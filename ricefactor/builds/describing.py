"""The description of a build's proposal, which becomes the body of its commit message."""

import re

from executor.text import storable
from recipes import BuildResult, RecipeReport
from ricefactor.approvals.comments import MAX_REMARK
from ricefactor.builds.actions import implementation_plan
from ricefactor.builds.models import Build

#: The most requirements of one recipe, or steps of a plan, that are listed.
_MOST_LISTED = 30
_LONGEST_PURPOSE = 1000
#: The first paragraph under the heading that says what a recipe is for.
_PURPOSE = re.compile(
    r"^#{1,6} +(?:[\d.]+ +)?(?:purpose|overview|summary|introduction|goals?) *\n+((?:[^#\n].*\n?)+)",
    re.IGNORECASE | re.MULTILINE,
)


def description_of(build: Build, result: BuildResult) -> str:
    """Return a task's summary in its agent's words, or what the plan or the recipes asked for."""
    if result.answer:
        parts = [result.answer.summary or build.task]
    elif build.implements:
        plan = implementation_plan(build.implements)
        parts = [f"Writes `{plan.target}` by the approved plan “{build.implements}”.", _listed([*plan.steps])]
    else:
        # An unchanged recipe is in the diff only while its result waits.
        built = [each for each in result.recipes if each.status == "built" or "waiting" in each.reason]
        parts = [part for report in built if not report.parts for part in _about_recipe(build, report)]
    return storable("\n\n".join(filter(None, parts)), MAX_REMARK)


def _about_recipe(build: Build, report: RecipeReport) -> list[str]:
    documents = build.documents.get(report.name, {})
    found = _PURPOSE.search(documents.get("requirements.md", "").replace("\r\n", "\n"))
    whole = f", a part of `{report.part_of}`" if report.part_of else ""
    rows = [f"{row.id}: {row.text}{'' if row.satisfied else ' (not proven)'}" for row in report.matrix]
    return [
        f"Builds the recipe `{report.name}`{whole}.",
        storable(found[1].strip(), _LONGEST_PURPOSE) if found else "",
        _listed(rows),
    ]


def _listed(items: list[str]) -> str:
    lines = [f"- {storable(' '.join(item.split()), 300)}" for item in items[:_MOST_LISTED]]
    rest = len(items) - len(lines)
    return "\n".join([*lines, *([f"- and {rest} more"] if rest else [])])
