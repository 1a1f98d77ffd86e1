"""Writes a finished proof as JSON, Markdown and HTML, and as a verdict that fits one screen."""

import base64
import json
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
from django.core.files.storage import default_storage
from django.template import Context, Engine
from pydantic_core import to_jsonable_python

from ricefactor.checks.finding import Item, Section
from ricefactor.checks.models import Comparison
from ricefactor.checks.reports import Side
from ricefactor.checks.results import comparisons_of, proof_of
from ricefactor.checks.summary import Summary, excerpt, markdown_of, one_line
from ricefactor.prove.proof import Proof

_MARKS = {
    "failed": ("✗", "red"),
    "warning": ("!", "yellow"),
    "running": ("…", None),
    "note": ("·", None),
    "passed": ("✓", "green"),
}
#: What `write_reports` puts in its folder.
NAMES = ("proof.html", "proof.json", "proof.md", "proof.log", "pictures")
_SCREEN_LINES = 24
_MOST_ITEMS = 1_000


def document(proof: Proof) -> dict[str, Any]:
    """Return the API's JSON for the change's evidence, with its flags and their notes."""
    revision = proof.artifact.revision
    more = {"flags": revision.flags, "notes": [*revision.notes, *proof.notes]}
    return dict(to_jsonable_python(proof_of(proof.artifact) | more, by_alias=True))


def markdown(proof: Proof) -> str:
    """Return the proof as a pull request's comment would show it."""
    return markdown_of(proof.artifact, proof.warnings, proof.notes)


def write_reports(proof: Proof, summary: Summary, folder: Path, log: Iterable[str]) -> Path:
    """Write every report and picture into `folder`, and return the path of the page."""
    (folder / "proof.json").write_text(json.dumps(document(proof), indent=2) + "\n")
    (folder / "proof.md").write_text(markdown(proof), encoding="utf-8")
    (folder / "proof.log").write_text("".join(f"{line}\n" for line in log), encoding="utf-8")
    sections = [
        {
            **each._asdict(),
            "count": len(each.items),
            "items": [
                Item(one_line(item.text, 2_000), excerpt(item.output, item.limit))
                for item in each.items[:_MOST_ITEMS]
            ],
        }
        for each in summary.sections
    ]
    values = {
        "title": proof.artifact.title,
        "summary": summary,
        "findings": [each._replace(detail=one_line(each.detail, 1_000)) for each in summary.findings],
        "sections": sections,
        "notes": list(map(one_line, proof.notes)),
        "walkthroughs": [_walkthrough(each, folder) for each in comparisons_of(proof.artifact)],
    }
    # An engine of its own spares the command from loading every template tag of the dashboard.
    template = Engine(dirs=[str(Path(__file__).parent)]).get_template("report.html")
    (page := folder / "proof.html").write_text(template.render(Context(values)), encoding="utf-8")
    return page


def _walkthrough(comparison: Comparison, folder: Path) -> dict[str, Any]:
    """Save a walkthrough's pictures under their names in the JSON, and return what the page shows of it."""

    def shown(label: str, side: Side | None) -> dict[str, Any]:
        data = b""
        if side and side.image:
            with default_storage.open(comparison.image_path(side.image)) as file:
                data = file.read()
            (folder / "pictures").mkdir(exist_ok=True)
            (folder / "pictures" / side.image).write_bytes(data)
        return {"label": label, "side": side, "data": base64.b64encode(data).decode()}

    steps = [
        {
            "step": step,
            "views": [
                {"view": view, "sides": [shown("Before", view.before), shown("After", view.after)]}
                for view in step.views
            ],
        }
        for step in comparison.findings.steps
    ]
    return {"comparison": comparison, "steps": steps}


def _width() -> int:
    return max(60, shutil.get_terminal_size((110, _SCREEN_LINES)).columns)


def verdict_lines(summary: Summary) -> list[str]:
    """Return the headline and the findings, for a terminal."""
    lines = [_marked(summary.status, summary.headline, bold=True)]
    for each in summary.findings:
        detail = one_line(each.detail, max(10, _width() - len(each.label) - 6))
        lines.append(f"  {_marked(each.status, each.label)}{': ' if detail else ''}{detail}")
    return lines


def screen(summary: Summary, page: Path) -> str:
    """Return the verdict for a terminal. The lists share the lines that the findings leave."""
    lines, width = verdict_lines(summary), _width()
    sections = [each for each in summary.sections if each.needs_look]
    for position, section in enumerate(sections):
        room = (_SCREEN_LINES - 2 - len(lines)) // (len(sections) - position)
        lines += _listed(section, room, width) if room > 1 else []
    return "\n".join([*lines, f"Report: {page}"])


def _marked(status: str, text: str, *, bold: bool = False) -> str:
    mark, colour = _MARKS[status]
    return click.style(f"{mark} {text}", fg=colour, bold=bold)


def _listed(section: Section, room: int, width: int) -> Iterator[str]:
    """Yield a section in at most `room` lines, with as much of each item's output as fits."""
    items = section.items[: room - 1]
    some = f", {len(items)} of {len(section.items):,}" if len(items) < len(section.items) else ""
    yield click.style(f"{section.title}{some}:", bold=True)
    spare = min(10, (room - 1) // len(items) - 1)
    for item in items:
        yield f"  {one_line(item.text, width - 2)}"
        output = [line for line in excerpt(item.output).expandtabs(4).split("\n") if line.strip()]
        if len(output) == 1:  # A message of one line, such as a walkthrough's, may have its cause anywhere.
            output = textwrap.wrap(output[0], width - 6, max_lines=max(1, spare), placeholder=" …")
        # A test's message starts with its cause, and a command's output ends with it.
        for line in (
            (output[-spare:] if section.title == "Output" else output[: min(spare, 3)]) if spare else ()
        ):
            yield click.style(textwrap.indent(line[: width - 6], " " * 6), dim=True)
