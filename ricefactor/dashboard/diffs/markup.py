"""Writes the HTML of a diff's lines. A template would take several times as long for each line."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

from django.utils.safestring import SafeString, mark_safe

from ricefactor.dashboard.diffs.files import FileDiff, Hunk, Line
from ricefactor.dashboard.diffs.layout import Block, Part
from ricefactor.dashboard.diffs.syntax import Span, colour_lines
from ricefactor.dashboard.diffs.words import Range, changed_ranges
from ricefactor.dashboard.visible import reveal

_NO_NEWLINE = '<span class="line-end">No newline at end of file</span>'
_CRLF = '<span class="line-end">CRLF</span>'
# A lexer needs the lines around a hunk to see where its strings and comments begin and end.
_LEAD_IN, _LEAD_OUT = 300, 20
#: How many of the next added lines are tried as the replacement of a removed one.
_CANDIDATES = 4
_DEFINITION = re.compile(r"\s{0,4}(async|class|def|export|fn|func|function|impl|pub) ")
_LONGEST_NAME = 160
#: A definition by its keyword, or a method or C function by its parentheses.
_NAMED = re.compile(
    r"(async|class|def|export|fn|func|function|impl|interface|module|pub|struct|trait|type)\b"
    r"|(?!(if|else|elif|for|while|switch|with|return|catch|except|match)\b)[\w$][^(]*\(.*(\{|\)|=>)\s*$"
)


def render_part(part: Part) -> SafeString:
    """Return the part's lines, highlighted, with changed words marked and hidden characters labelled."""
    colours = _colours(part)
    html = []
    for block in part.blocks:
        if block.hunk:
            html.append(_hunk_header(part.file, block.hunk))
        marks = _word_marks(block)
        html.append('<div class="block">')
        for line in block.lines:
            code = _code(line.text, colours.get(id(line), ()), marks.get(id(line), ()))
            html.append(_row(line, code, part.file.mixes_endings))
        html.append("</div>")
    return mark_safe("".join(html))


def _hunk_header(file: FileDiff, number: int) -> str:
    """Render a hunk's header. `data-from` and `data-to` give the unchanged lines left out above it.

    They are numbers of the new side, which are higher than the old side's by `data-shift`.
    """
    hunk, gap = file.hunks[number - 1], file.gap_before(number - 1)
    shift = (hunk.lines[0].new or 0) - (hunk.lines[0].old or 0) if gap and hunk.lines else 0
    hidden = f' data-from="{gap.start}" data-to="{gap.stop - 1}" data-shift="{shift}"' if gap else ""
    name = "" if hunk.header.rpartition("@@")[2].strip() else _enclosing_definition(file, hunk)
    text = reveal(f"{hunk.header} {name}".strip())
    return f'<div class="hunk-header" data-hunk="{number}"{hidden}><span>{text}</span></div>'


def _enclosing_definition(file: FileDiff, hunk: Hunk) -> str:
    """The nearest line above the hunk's first change that starts a function or class around it."""
    lines = file.whole
    changed = [line for line in hunk.lines if line.kind != "same"]
    first = next((line for line in changed if line.text.strip()), changed[0] if changed else None)
    if first is None:
        return ""
    depth = len(first.text) - len(first.text.lstrip())
    for at in range(file.positions[id(first)] - 1, -1, -1):
        text = lines[at].text[:_LONGEST_NAME]
        indent = len(text) - len(text.lstrip())
        if (
            lines[at].kind != "add"
            and indent < depth
            and text[indent:][:1] not in ("", ")", "#", "/", "*", "{")
        ):
            if _NAMED.match(text.lstrip()):
                return text.strip()
            depth = indent
        if depth == 0:
            break
    return ""


def _colours(part: Part) -> dict[int, list[Span]]:
    """Return coloured spans, keyed by each line's `id()`. The old and new sides are lexed separately."""
    shown = [line for block in part.blocks for line in block.lines]
    colours: dict[int, list[Span]] = {}
    for side in ("old", "new") if any(line.kind == "del" for line in shown) else ("new",):
        known = {number: line for line in part.file.whole if (number := getattr(line, side))}
        numbers = sorted(number for line in shown if (number := getattr(line, side)))
        for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
            wanted = [number for _, number in run]
            around = range(_lexing_start(known, wanted[0]), wanted[-1] + _LEAD_OUT)
            lines = [known[number] for number in takewhile(known.__contains__, around)]
            spans = colour_lines(part.file.path, [line.text for line in lines])
            colours.update(zip(map(id, lines), spans, strict=True))
    return colours


def _lexing_start(known: dict[int, Line], number: int) -> int:
    """An earlier line that is unlikely to be inside a string or a comment: one that starts a definition."""
    limit = number - _LEAD_IN
    while number > limit and number - 1 in known:
        if not known[number - 1].text and _DEFINITION.match(known[number].text):
            break
        number -= 1
    return number


def _word_marks(block: Block) -> dict[int, list[Range]]:
    marks = {}
    removed = [line for line in block.lines if line.kind == "del"]
    added = block.lines[len(removed) :]
    for old in removed:
        for place, new in enumerate(added[:_CANDIDATES]):
            if ranges := changed_ranges(old.text, new.text):
                marks[id(old)], marks[id(new)] = ranges
                added = added[place + 1 :]
                break
    return marks


def _code(text: str, colours: Sequence[Span], marks: Sequence[Range]) -> str:
    spans = [*colours, *((start, end, "word") for start, end in marks)]
    cuts = sorted({0, len(text), *(edge for start, end, _ in spans for edge in (start, end))})
    html = []
    for left, right in pairwise(cuts):
        names = " ".join(name for start, end, name in spans if start <= left < end)
        piece = reveal(text[left:right])
        html.append(f'<span class="{names}">{piece}</span>' if names else piece)
    return "".join(html)


def _row(line: Line, code: str, show_crlf: bool) -> str:
    if line.ending == "none":
        code += _NO_NEWLINE
    elif line.ending == "CRLF" and show_crlf:
        code += _CRLF
    numbers = f'data-old="{line.old or ""}" data-new="{line.new or ""}"'
    return f'<div class="line {line.kind}"><span class="gutter" {numbers}></span><code>{code}</code></div>'
