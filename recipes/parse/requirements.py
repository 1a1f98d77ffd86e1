"""Finds the requirements in requirements.md."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from executor.text import name_some
from recipes.errors import RecipeError
from recipes.model import Level, Requirement
from recipes.parse.outline import Statement, outline

_LEVELS: dict[str, Level] = {
    "MUST": "MUST",
    "SHALL": "MUST",
    "REQUIRED": "MUST",
    "SHOULD": "SHOULD",
    "RECOMMENDED": "SHOULD",
    "MAY": "MAY",
    "COULD": "MAY",
    "OPTIONAL": "MAY",
}
_WORDS = "|".join(_LEVELS)
_KEYWORD = re.compile(rf"(?<![A-Za-z0-9])(?<![A-Za-z0-9]_)({_WORDS})(?!_?[A-Za-z0-9]| requirements?\b)")
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^“”]*”")
_STRUCK_OUT = re.compile(r"(`[^`]*`)|~~[^~]+~~")
_CHECKBOX = re.compile(r"\[[ xX]\]\s+")
_NAME = r"[A-Za-z](?:[\w.-]{0,80}[A-Za-z0-9])?"
_LABEL = re.compile(rf"[*_]*[(\[]({_WORDS})(?:[ -](NOT|have))?[)\]][*_:]*\s*", re.IGNORECASE)
_ID = re.compile(
    rf"(?:(?:\*\*|__|`|\[)(?P<marked>{_NAME})[:.]?(?:\*\*|__|`|\])"
    rf"|(?:\*\*)?(?P<bare>{_NAME})(?=\s*[:|(\[]|\.\s|\s+[-\u2013\u2014]\s|\s+[A-Z]))\s*"
)
_NUMBERED = re.compile(r"[A-Z]{1,5}[\d.]+|.*[-_.][A-Za-z]?\d+[a-z]?")
_TYPICAL_ID = re.compile(r"(^|[-_])(n?fr|req|r)[-_.]?\d|\D0\d", re.IGNORECASE)
_SEPARATOR = re.compile(r"(?:\*\*(?=[:\s]))?\s*(?:[:|.]|[-\u2013\u2014]\s)?\s*")
_CELL_LABEL = re.compile(rf"(?:^| \| )\**({_WORDS})(?:[ -]have)?\**(?: \| |$)", re.IGNORECASE)
_LEVEL_HEADING = re.compile(r"\W*(must|should|could|may)(?:[ -]haves?)?(?: requirements)?\W*", re.IGNORECASE)
_ASIDE = re.compile(r"\W*(examples?\b[^:]{0,30}:|e\.g\.|for example\b)|.*\bRFC ?2119", re.IGNORECASE)
_NOT_REQUIREMENTS = re.compile(
    r"entit(y|ies)|success criteria|assumptions|out of scope|non-?goals|examples?\b|scenarios?\b|glossary"
    r"|references|open questions|purpose|overview|background",
    re.IGNORECASE,
)
_CHECKLIST = re.compile(r"review.*checklist|execution status|out of scope|non-?goals", re.IGNORECASE)
_FUNCTIONAL = re.compile(r"(?<!non-)(?<!non )\bfunctional requirements", re.IGNORECASE)


@dataclass(frozen=True)
class Requirements:
    """What requirements.md asks for, and what its author should know about how it was read."""

    items: tuple[Requirement, ...]
    functional_areas: tuple[str, ...]
    notices: tuple[str, ...]


@dataclass(frozen=True)
class _Candidate:
    """A statement that is a requirement if it has a level."""

    id: str | None
    level: Level | None
    text: str
    source: Statement


def parse_requirements(markdown: str, path: Path) -> Requirements:
    """Reads every requirement. Those without an id of their own become req_1, req_2 and so on."""
    candidates = list(_candidates(outline(markdown)))
    has_keywords = any(candidate.level for candidate in candidates)
    plain = [each for each in candidates if not each.level and _is_listed_as_requirement(each)]
    assumed = [each for each in plain if each.id or not has_keywords]
    chosen = [each for each in candidates if each.level] + [replace(each, level="MUST") for each in assumed]
    chosen.sort(key=lambda candidate: candidate.source.line)
    chosen = _named_by_headings(chosen)
    if not chosen:
        raise RecipeError.at(
            path, 1, 'has no requirements; write each as a bullet, such as "- MUST add numbers"'
        )
    ignored = [each for each in plain if has_keywords and not each.id]
    unclear = [each for each in chosen if "NEEDS CLARIFICATION" in each.text]
    mixed = [each for each in chosen if each.level != "MUST" and "MUST" in _levels_in(each.text)]
    notices = (
        *_notice(path, mixed, "holds a MUST that does not decide its level; give that a bullet of its own"),
        *_notice(path, assumed, "no keyword (MUST, SHOULD or MAY), so counted as MUST"),
        *_notice(path, ignored, "no keyword in capitals (MUST, SHOULD or MAY), so context only"),
        *_notice(path, unclear, "marked NEEDS CLARIFICATION, so the agents will have to guess"),
    )
    return Requirements(tuple(_numbered(chosen, path)), _functional_areas(chosen), notices)


def _candidates(statements: list[Statement]) -> Iterator[_Candidate]:
    lead_in: Level | None = None  # Set by "The system MUST:" for the list that follows.
    for statement, following in itertools.zip_longest(statements, statements[1:]):
        if any(_CHECKLIST.search(heading) for heading in statement.headings[-2:]):
            continue
        if statement.kind in ("item", "row"):
            yield from _from_item(statement, lead_in or _heading_level(statement))
            continue
        lead_in = None
        if statement.kind == "heading":
            continue
        found = list(_from_paragraph(statement))
        if following and following.kind == "item":
            if label := _LEVEL_HEADING.fullmatch(statement.text):
                lead_in, found = _LEVELS[label[1].upper()], []
            elif found and found[-1].text.rstrip("*").endswith(":"):
                lead_in = found.pop().level
        yield from found
    yield from _from_headings(statements)


def _from_item(item: Statement, inherited: Level | None) -> Iterator[_Candidate]:
    """The item, with its plain sub-items as detail, and then the sub-items that stand alone."""
    if _ASIDE.match(item.text):
        return
    own = _candidate(item.text, item)
    nested = [list(_from_item(child, None)) for child in item.children]
    alone = [any(each.level or each.id for each in found) for found in nested]
    details = [_flat(child) for child, stands in zip(item.children, alone, strict=True) if not stands]
    if own.level or own.id or not any(alone):
        text = f"{own.text} {'; '.join(details)}".strip()
        if text:
            yield replace(own, text=text, level=own.level or inherited)
    for found in itertools.compress(nested, alone):
        yield from found


def _from_paragraph(paragraph: Statement) -> Iterator[_Candidate]:
    """Lines that start with an id, or else sentences with a keyword."""
    if _ASIDE.match(" ".join(paragraph.text.split())):
        return
    entries: list[tuple[int, list[str]]] = []
    for number, line in enumerate(paragraph.text.split("\n"), paragraph.line):
        if not entries or _split_id(line)[0] or _KEYWORD.match(line):
            entries.append((number, []))
        entries[-1][1].append(line)
    for number, lines in entries:
        text = " ".join(lines)
        sentences = [text] if _split_id(text)[0] else re.split(r"(?<=[.!?])\s+(?=[A-Z])", text)
        found = [_candidate(sentence, replace(paragraph, line=number)) for sentence in sentences]
        yield from (each for each in found if each.level or each.id)


def _from_headings(statements: list[Statement]) -> Iterator[_Candidate]:
    """Headings such as "FR-1: The system MUST ...", which are requirements themselves."""
    found = (_candidate(each.text, each) for each in statements if each.kind == "heading")
    return (each for each in found if each.id and each.level)


def _candidate(raw: str, source: Statement) -> _Candidate:
    text = " ".join(_STRUCK_OUT.sub(lambda match: match[1] or "", raw).split())
    if checkbox := _CHECKBOX.match(text):
        text = text[checkbox.end() :]
    identifier, text = _split_id(text)
    label = _LABEL.match(text) or (_CELL_LABEL.search(text) if source.kind == "row" else None)
    if label:
        negation = "NOT " if label[0].upper().count(" NOT") and "NOT" not in text[label.end() :] else ""
        text = negation + _after_separator(f"{text[: label.start()]} {text[label.end() :]}".strip())
    keyword = label or _KEYWORD.search(_QUOTED.sub("", text))
    return _Candidate(identifier, _LEVELS[keyword[1].upper()] if keyword else None, text, source)


def _split_id(text: str) -> tuple[str | None, str]:
    """An id ends in a number (FR-001, req_1, R2) or is followed by a label such as (MUST)."""
    match = _ID.match(text)
    if not match:
        return None, text
    name, rest = match["marked"] or match["bare"], text[match.end() :]
    if _KEYWORD.match(rest) and ":" not in match[0] and not _TYPICAL_ID.search(name):
        return None, text  # The subject of the sentence, as in "UTF-8 MUST be accepted".
    labelled = match["marked"] and name not in _LEVELS and _LABEL.match(rest)
    return (name, _after_separator(rest)) if labelled or _NUMBERED.fullmatch(name) else (None, text)


def _after_separator(text: str) -> str:
    return _SEPARATOR.sub("", text, count=1)


def _flat(item: Statement) -> str:
    return " ".join([*item.text.split(), *map(_flat, item.children)])


def _heading_level(statement: Statement) -> Level | None:
    match = _LEVEL_HEADING.fullmatch(statement.headings[-1]) if statement.headings else None
    return _LEVELS[match[1].upper()] if match else None


def _is_listed_as_requirement(candidate: _Candidate) -> bool:
    """Whether it is a bullet, or has an id, in a section of requirements. The title names no section."""
    headings = candidate.source.headings
    sections = headings[1:] if len(headings) > 1 and not _FUNCTIONAL.search(headings[0]) else headings
    if any(
        _NOT_REQUIREMENTS.search(heading) and "requirement" not in heading.lower() for heading in sections
    ):
        return False
    listed = candidate.source.kind == "item" or candidate.id is not None
    named = [heading for heading in headings if "requirement" in heading.lower()]
    under_plain_title = any(heading.strip().lower() == "requirements" for heading in named)
    return listed and (not sections or under_plain_title or any(each in sections for each in named))


def _levels_in(text: str) -> set[Level]:
    return {_LEVELS[word] for word in _KEYWORD.findall(_QUOTED.sub("", text))}


def _named_by_headings(candidates: list[_Candidate]) -> list[_Candidate]:
    """Under "FR-1: Adding", one requirement without an id is FR-1, and several are FR-1.1, FR-1.2."""
    taken, named = {each.id for each in candidates}, []
    for headings, group in itertools.groupby(candidates, lambda each: each.source.headings):
        below, name = list(group), _split_id(headings[-1])[0] if headings else None
        ids = [name] if len(below) == 1 else [f"{name}.{number + 1}" for number in range(len(below))]
        if name and _TYPICAL_ID.search(name) and taken.isdisjoint(ids) and not any(each.id for each in below):
            below = [replace(each, id=own) for each, own in zip(below, ids, strict=True)]
            taken.update(ids)
        named += below
    return named


def _numbered(candidates: list[_Candidate], path: Path) -> Iterator[Requirement]:
    lines: dict[str, int] = {}
    for each in candidates:
        if each.id in lines:
            problem = f"the id {each.id} is already used on line {lines[each.id]}"
            raise RecipeError.at(path, each.source.line, problem)
        if each.id:
            lines[each.id] = each.source.line
    spare = (name for number in itertools.count(1) if (name := f"req_{number}") not in lines)
    for each in candidates:
        yield Requirement(each.id or next(spare), each.level or "MUST", each.text)


def _functional_areas(candidates: list[_Candidate]) -> tuple[str, ...]:
    """The headings directly below "Functional Requirements" that hold requirements."""
    areas = (
        below
        for candidate in candidates
        for heading, below in itertools.pairwise(candidate.source.headings)
        if _FUNCTIONAL.search(heading) and not _split_id(below)[0]
    )
    return tuple(dict.fromkeys(areas))


def _notice(path: Path, candidates: list[_Candidate], message: str) -> list[str]:
    places = [f"{path.name}:{each.source.line}" for each in candidates]
    return [f"{name_some(places, 1)}: {message}"] if places else []
