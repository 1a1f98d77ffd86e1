"""Finds the requirements in the bugfix.md of a Kiro spec.

The file has numbered clauses under three headings: the current behaviour (1.1, 1.2), the expected behaviour
(2.1) and the unchanged behaviour (3.1). The first group describes the bug, so it is never a requirement.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from recipes.errors import RecipeError
from recipes.parse.outline import Statement, outline

#: The words that mark each section's heading, by the number that Kiro gives the section.
_SECTIONS = {
    1: re.compile(r"(current|actual) behaviou?r|\(defect\)", re.IGNORECASE),
    2: re.compile(r"expected behaviou?r|\(correct\)", re.IGNORECASE),
    3: re.compile(r"unchanged behaviou?r|regression prevention", re.IGNORECASE),
}
_NUMBER = re.compile(r"(?:\[[ xX]\]\s+)?[*_]*((?:\d+|[A-Z])(?:\.\d+)+[a-z]?)[.:)*_]*(?:\s+|$)")
_DEMAND = re.compile(r"\b(SHALL|MUST|SHOULD)\b")


@dataclass
class _Clause:
    number: str
    text: str
    line: int
    section: int | None


def parse_bugfix(markdown: str, path: Path) -> dict[str, str]:
    """Return the text of each clause about expected or unchanged behaviour, by its number."""
    clauses = [each for each in _clauses(outline(markdown)) if _is_requirement(each)]
    if not clauses:
        problem = 'has nothing under "Expected Behavior"; write clauses such as "2.1 WHEN ... SHALL ..."'
        raise RecipeError.at(path, 1, problem)
    lines: dict[str, int] = {}
    for each in clauses:
        if each.number in lines:
            problem = f"the number {each.number} is already used on line {lines[each.number]}"
            raise RecipeError.at(path, each.line, problem)
        if each.number:
            lines[each.number] = each.line
    for each in clauses:
        count = 0
        while not each.number:
            count += 1
            if (number := f"{each.section}.{count}") not in lines:
                each.number, lines[number] = number, each.line
    return {each.number: " ".join(each.text.split()) for each in clauses}


def _is_requirement(clause: _Clause) -> bool:
    if clause.section:
        return clause.section != 1
    # The headings may be in another language. Kiro keeps its numbers and keywords all the same.
    return not clause.number.startswith("1.") and bool(_DEMAND.search(clause.text))


def _section(headings: tuple[str, ...]) -> int | None:
    """Return the number of the innermost of Kiro's sections among the headings."""
    found = (
        number for title in reversed(headings) for number, mark in _SECTIONS.items() if mark.search(title)
    )
    return next(found, None)


def _lines(statement: Statement) -> Iterator[str]:
    yield from statement.text.split("\n")
    for child in statement.children:
        yield from _lines(child)


def _clauses(statements: list[Statement]) -> list[_Clause]:
    """Split the statements into clauses. Several may share a paragraph, and a list may go on with one."""
    clauses: list[_Clause] = []
    numbered: _Clause | None = None  # The clause that a list, or the text below a heading, would belong to.
    is_heading = False
    for statement in statements:
        section, lines = _section(statement.headings), list(_lines(statement))
        if statement.kind == "heading" or (statement.kind == "paragraph" and not is_heading):
            numbered = None
        if statement.kind == "heading" and _section((statement.text,)):
            continue
        current = None
        for offset, line in enumerate(map(str.strip, lines)):
            match = _NUMBER.match(line)
            # A wrapped sentence can put a number, as in "2.5 seconds", at the start of a line.
            if match and not (current and line[match.end() :][:1].islower()):
                current = _Clause(
                    match[1], line[match.end() :].lstrip("| "), statement.line + offset, section
                )
                clauses.append(current)
                is_heading = statement.kind == "heading"
                numbered = current if is_heading or statement.kind == "paragraph" else None
            elif current := current or numbered:
                current.text += f" {line}"
            elif section and (statement.kind == "item" or _DEMAND.search(statement.text)):
                clauses.append(current := _Clause("", line, statement.line, section))
    return clauses
