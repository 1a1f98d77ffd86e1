"""Reading coverage reports: Cobertura, JaCoCo and Clover XML, LCOV, and Go's profiles."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from xml.etree import ElementTree

from executor.checks.coverage_paths import Files, Names
from executor.checks.report_files import ReportError
from executor.checks.workspace import INSIDE
from executor.text import decode_document

#: A file as the report names it, a line, and whether it ran.
Measure = tuple[Names, int, bool]
#: Finds the repository's file for each of a report's names.
Locate = Callable[[Files, Collection[Names], str], dict[Names, str]]
_GO_BLOCK = re.compile(r"(.+):(\d+)\.\d+,(\d+)\.\d+\s+\d+\s+(\d+)")
_LONGEST_BLOCK = 10_000
_LONGEST_PATH = 4096


def read_coverage(
    reports: Mapping[str, bytes], folder: Path, roots: Sequence[PurePath] = (INSIDE,)
) -> dict[str, dict[int, bool]]:
    """Whether each measured line ran, for the files of the copy in `folder`.

    `roots` are the paths at which the command saw that folder.
    """
    lines: dict[str, dict[int, bool]] = defaultdict(dict)
    files = Files(folder, roots)
    for report, data in reports.items():
        measured: dict[Names, dict[int, bool]] = defaultdict(dict)
        try:
            measures, locate = _parse(report, data)
            for names, number, ran in measures:
                measured[names][number] = ran or measured[names].get(number, False)
        except (SyntaxError, ValueError, LookupError) as error:
            raise ReportError(f"The coverage report {report} is damaged ({error}).") from None
        wanted = [names for names in measured if all(len(name) <= _LONGEST_PATH for name in names)]
        for names, path in locate(files, wanted, report).items():
            for number, ran in measured[names].items():
                lines[path][number] = ran or lines[path].get(number, False)
    if not lines:
        raise ReportError(
            f"The coverage report {', '.join(reports)[:200]} measures no file of the repository."
        )
    return dict(lines)


def _parse(report: str, data: bytes) -> tuple[Iterator[Measure], Locate]:
    text = decode_document(data).strip()
    if text.startswith("mode:"):
        return _go_profile(text), Files.by_go_module
    if text.startswith("<"):
        # expat fetches no outside entity, and limits how far inner ones may grow.
        root = ElementTree.fromstring(data)
        if root.tag == "report":
            return _jacoco(root), Files.by_java_package
        if root.tag == "coverage":
            return _cobertura(root) if root.find("project") is None else _clover(root), Files.by_path
    elif re.search(r"^[ \t]*SF:", text, re.MULTILINE):
        return _lcov(text), Files.by_path
    raise ReportError(f"{report} is not a Cobertura, JaCoCo, Clover, LCOV or Go coverage report.")


def _cobertura(root: ElementTree.Element) -> Iterator[Measure]:
    sources = [(source.text or "").strip() for source in root.iter("source")] or [""]
    for entry in root.iter("class"):
        names = tuple(posixpath.join(source, entry.attrib["filename"]) for source in sources)
        for line in entry.iterfind("lines/line"):
            yield names, int(line.attrib["number"]), float(line.attrib["hits"]) > 0


def _jacoco(root: ElementTree.Element) -> Iterator[Measure]:
    """A report on several modules has a group for each. `ci` counts a line's instructions that ran."""
    for module in (root, *root.iter("group")):
        for package in module.iterfind("package"):
            for file in package.iterfind("sourcefile"):
                names = posixpath.join(package.attrib["name"], file.attrib["name"]), module.get("name", "")
                for line in file.iterfind("line"):
                    yield names, int(line.attrib["nr"]), int(line.get("ci", "0")) > 0


def _clover(root: ElementTree.Element) -> Iterator[Measure]:
    """A condition may have no `count`, only how often it was true and how often false."""
    for file in root.iter("file"):
        names = (file.get("path") or file.attrib["name"],)
        for line in file.iterfind("line"):
            keys = ["count"] if "count" in line.attrib else ["truecount", "falsecount"]
            yield names, int(line.attrib["num"]), any(float(line.attrib[key]) > 0 for key in keys)


def _lcov(text: str) -> Iterator[Measure]:
    name = None
    for line in text.split("\n"):
        key, _, value = line.strip().partition(":")
        if key == "SF":
            name = value.strip()
        elif key == "end_of_record":
            name = None
        elif key == "DA":
            if name is None:
                raise ValueError(f"{line[:80]!r} belongs to no file")
            number, hits = value.split(",")[:2]
            yield (name,), int(number), float(hits) > 0


def _go_profile(text: str) -> Iterator[Measure]:
    for line in map(str.strip, text.split("\n")):
        if not line or line.startswith("mode:"):
            continue
        if not (block := _GO_BLOCK.fullmatch(line)):
            raise ValueError(f"{line[:80]!r} is not a block")
        first, last = int(block[2]), int(block[3])
        for number in range(first, min(last, first + _LONGEST_BLOCK) + 1):
            yield (block[1],), number, int(block[4]) > 0
