"""A change's proof in brief, for a terminal or as Markdown: the verdict, and then the lists behind it.

The Markdown is fit to post on a forge. All that comes from the change or from its output is set as code,
where it cannot mention anyone, refer to an issue, run a quick action or be read as HTML.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Literal

from executor.secret_scan import mask
from executor.text import counted, storable, without_colours
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.check_evidence import uncovered_by_all
from ricefactor.checks.finding import Finding, Item, Section
from ricefactor.checks.models import CheckResult, Comparison, FileTrial, Planting, Trial
from ricefactor.checks.planting_evidence import untried
from ricefactor.checks.results import gather
from ricefactor.checks.suite_report import Tests
from ricefactor.checks.verdict import findings_as_run
from ricefactor.lib.hidden import spell_out

#: The most characters in the Markdown. GitHub takes 65,536 in a comment.
MAX_MARKDOWN = 60_000
_MOST_ITEMS, _MOST_OUTPUTS, _ITEM_LENGTH, _OUTPUT_LENGTH = 50, 10, 300, 2_000
_MARKS = {"failed": "❌", "warning": "⚠️", "running": "⏳", "note": "▫️", "passed": "✅"}
#: Our own words that start a finding's detail. They are set as prose, and the rest of it as code.
_OPENINGS = (
    "Failing on the old code, and passing now:",
    "No test fails on the old code and passes now.",
    "No test ran them. They are in",
    "No longer run:",
    "Edited, and failing on the new code as first written:",
    "Passed only on a retry:",
    "The coverage report leaves out",
    "The checks ran with the set-up from before the change to",
    "The diff is being read for weakened tests.",
    "Would the tests notice?",
    "A test failed with each.",
    "The tests still pass with a fault planted at",
)


@dataclass(frozen=True)
class Summary:
    """What the evidence says about a change."""

    outcome: Literal["passed", "failed", "not_run", "running"]
    headline: str
    findings: Sequence[Finding]
    sections: Sequence[Section]
    results: Sequence[Trial] = ()

    @property
    def status(self) -> str:
        """The status of the headline's mark, as in a `Finding`. Only a clean pass is "passed"."""
        is_clean = all(each.status in ("passed", "note") for each in self.findings)
        if self.outcome == "not_run" or (self.outcome == "passed" and not is_clean):
            return "warning"
        return self.outcome


def summary_of(artifact: Artifact, warnings: Sequence[Finding] = ()) -> Summary:
    """Sum up the change's current revision. `warnings` are the caller's own lines for the verdict."""
    gathered, revision = gather(artifact), artifact.revision
    results: list[Trial] = [each for rows in gathered.values() for each in rows]
    found = [*findings_as_run(revision.flags, gathered), *warnings]
    if not revision.files:  # With no change there is nothing to prove, and no base to blame.
        found = [each for each in found if each.label != "No test proves it"]
    found.sort(key=lambda each: list(_MARKS).index(each.status))
    own = [section for kind, rows in gathered.items() for section in kind.sections(rows)]
    sections = [each for each in (*_sections(results, revision.notes), *own) if each.items]
    sections.sort(key=lambda each: not each.needs_look)
    if all(each.outcome == "not_run" for each in results if isinstance(each, CheckResult | Comparison)):
        return Summary("not_run", "Nothing could be tried", found, sections, results)
    if blocking := [each for each in results if each.blocks]:
        headline = f"{counted(len(blocking), 'required check')} did not pass"
        return Summary("failed", headline, found, sections, results)
    first = [each for each in results if each.required or not each.is_advisory]
    if not all(each.is_complete for each in first):
        return Summary("running", "The checks are running", found, sections, results)
    headline = (
        "The required checks pass" if any(each.required for each in results) else "No check is required"
    )
    if all(isinstance(each, Comparison) and each.required for each in first):
        headline = "The walkthroughs pass"
    if any(each.overridden_by_id for each in results):
        headline = "A required check was overridden"
    if not revision.files:
        headline += " with no change"
    later = {kind.key for kind in gathered if kind.model.is_advisory}
    settled = [each for each in found if not (each.status == "running" and each.anchor in later)]
    if count := sum(each.status not in ("passed", "note") for each in settled):
        headline += f", and {counted(count, 'point')} {'needs' if count == 1 else 'need'} a look"
    return Summary("passed", headline, found, sections, results)


def _sections(results: Sequence[Trial], notes: Sequence[str]) -> Iterator[Section]:
    checks = [each for each in results if isinstance(each, CheckResult)]
    reports = [Tests.model_validate(each.tests) for each in checks if each.tests]
    failing = [
        Item(
            name + (" (on the base too)" if name in tests.failed_on_base else ""),
            tests.messages.get(name, ""),
        )
        for tests in reports
        for name in sorted(tests.failed, key=set(tests.failed_on_base).__contains__)
    ]
    yield Section("Failing tests", failing)
    # The failing tests of these checks say more than the output would.
    explained = [each for each in checks if each.tests and each.tests["failed"]]
    failed = [each for each in results if each.status == "failed" and each not in explained]
    failed = [each for each in failed if not each.is_advisory]  # Their line of the verdict says why.
    yield Section("Output", [Item(each.label, each.output) for each in failed])
    yield Section("Lost tests", [Item(name) for tests in reports for name in tests.lost])
    yield Section("Flaky tests", [Item(name) for tests in reports for name in tests.flaky])
    yield Section("Flags and notes", [Item(note) for note in notes])
    settings = [each for each in results if isinstance(each, FileTrial)]
    altered = [Item(one["summary"], one["after"]) for each in settings for one in each.alterations]
    yield Section("Changed settings", altered)
    tried = [
        Item(f"{one['name']}: {one['summary']}", "" if one["passed"] else one["output"])
        for each in settings
        for one in each.tried
    ]
    yield Section("Tried with the new settings", tried)
    untested = uncovered_by_all(checks).items()
    yield Section(
        "Files with untested lines", [Item(f"{path}: {_ranges(lines)}") for path, lines in untested]
    )
    for planting in (each for each in results if isinstance(each, Planting)):
        unnoticed = [Item(f"{each.path}:{each.line}: {each.sentence}") for each in planting.survivors]
        yield Section("Unnoticed faults", unnoticed)
        limits = [f"{count} not tried, as {reason}." for reason, count in untried(planting).items()]
        limits += dict.fromkeys(note for each in planting.by_check.values() for note in each.notes)
        yield Section("About the planted faults", list(map(Item, limits)), bool(planting.not_tried))
    pages = [
        Item(f"{each.name}, {step.label}: {'; '.join(step.changes) or 'it looks different'}")
        for each in results
        if isinstance(each, Comparison)
        for step in each.findings.changed_steps
    ]
    yield Section("Pages that differ", pages)
    yield Section("Proving tests", [Item(name) for tests in reports for name in tests.proving], False)
    yield Section("Checks", [Item(result_line(each), each.command) for each in checks], False)


def result_line(result: Trial) -> str:
    """Say in one line how a result ended."""
    facts = [result.outcome.replace("_", " ")]
    if isinstance(result, CheckResult) and result.seconds is not None:
        facts[0] += f" in {result.seconds:.1f} s"
        facts += [f"{counted(result.tests['ran'], 'test')} ran"] if result.tests else []
    facts += [] if result.required else ["optional"]
    facts += [] if result.sandboxed else ["without a sandbox"]
    return f"{result.label}: {', '.join(facts)}"


def _ranges(numbers: Sequence[int]) -> str:
    """Write sorted line numbers as "3-5, 9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def one_line(text: str, limit: int = _ITEM_LENGTH) -> str:
    """Return text as one line of limited length, with no secret and no hidden character."""
    return storable(spell_out(" ".join(mask(without_colours(text)).split())), limit)


def excerpt(output: str, limit: int = _OUTPUT_LENGTH) -> str:
    """Return the start and the end of a command's output, with no secret and no hidden character."""
    text, half = spell_out(mask(without_colours(output))).strip("\n").rstrip(), limit // 2
    return text if len(text) <= limit else f"{text[:half]}\n[…]\n{text[-half:]}"


def _backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_span(text: str, limit: int = _ITEM_LENGTH) -> str:
    """Return text as Markdown's inline code, on one line."""
    line = one_line(text, limit)
    ticks, space = _backticks(line, 1), " " if "`" in line else ""
    return f"{ticks}{space}{line}{space}{ticks}" if line else ""


def code_block(text: str) -> str:
    """Return text as a fenced block. It is indented, so that no line starts with a quick action's slash."""
    fence = _backticks(text, 3)
    return "\n".join(f"  {line}" for line in (f"{fence}text", *text.split("\n"), fence))


def markdown_of(artifact: Artifact, warnings: Sequence[Finding] = (), notes: Sequence[str] = ()) -> str:
    """Return the change's proof as Markdown of at most `MAX_MARKDOWN` characters. `notes` go at its end."""
    return as_markdown(summary_of(artifact, warnings), notes)


def as_markdown(summary: Summary, notes: Sequence[str] = (), limit: int = MAX_MARKDOWN) -> str:
    """Return a summary as Markdown of at most `limit` characters."""
    lines = map(_finding_line, summary.findings)
    text = f"### {_MARKS[summary.status]} {summary.headline}\n\n" + "\n".join(lines) + "\n"
    sections = [*summary.sections, *([Section("About this proof", list(map(Item, notes)))] if notes else [])]
    for position, section in enumerate(sections):
        text += _folded(section, (limit - len(text)) // (len(sections) - position))
    return text


def _finding_line(finding: Finding) -> str:
    opening = next(filter(finding.detail.startswith, _OPENINGS), "")
    label = f"**{finding.label}**{' ·' if opening else ''}"
    rest = code_span(finding.detail.removeprefix(opening), 400)
    return " ".join(filter(None, ["-", _MARKS[finding.status], label, opening, rest]))


def _folded(section: Section, room: int) -> str:
    """Return a section as a folded list of at most `room` characters, which counts what it leaves out."""
    entries: list[str] = []
    room -= 200  # For the tags, the title and the count.
    for item in islice(section.items, _MOST_ITEMS):
        has_output = item.output.strip() and len(entries) < _MOST_OUTPUTS
        entry = f"- {code_span(item.text)}"
        block = "\n" + code_block(excerpt(item.output, item.limit)) if has_output else ""
        if len(entry) + len(block) < room:
            entry += block
        if (room := room - len(entry) - 1) < 0:
            break
        entries.append(entry)
    if left_out := len(section.items) - len(entries):
        entries.append(f"- and {left_out:,} more")
    title, listed = f"{section.title} ({len(section.items):,})", "\n".join(entries)
    return f"\n<details><summary>{title}</summary>\n\n{listed}\n\n</details>\n"
