"""Reading coverage reports: Cobertura XML, LCOV and Go's profiles."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from executor.checks.report_files import ReportError
from executor.code.files import parents
from executor.text import decode_document

#: A file as the report names it, a line, and whether it ran.
Measure = tuple[str, int, bool]
_GO_BLOCK = re.compile(r"(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)\s*")
_LONGEST_BLOCK = 10_000


def read_coverage(reports: Mapping[str, bytes], folder: Path) -> dict[str, dict[int, bool]]:
    """Whether each measured line ran, for the files of the copy in `folder`."""
    lines: dict[str, dict[int, bool]] = defaultdict(dict)

    @cache
    def locate(name: str, report: str) -> str | None:
        """Tools name files from the root, a module or a project. The longest tail that exists wins."""
        parts = [part for part in PurePosixPath(name).parts if part not in ("/", "..")]
        roots = [*sorted(parents(report), key=len, reverse=True), ""]
        tails = (PurePosixPath(root, *parts[start:]) for start in range(len(parts)) for root in roots)
        return next((str(path) for path in tails if os.path.isfile(folder / path)), None)

    for report, data in reports.items():
        try:
            for name, number, ran in _measures(report, data, folder):
                if path := locate(name, report):
                    lines[path][number] = ran or lines[path].get(number, False)
        except (SyntaxError, ValueError, LookupError) as error:
            raise ReportError(f"The coverage report {report} is damaged ({error}).") from None
    if not lines:
        raise ReportError(
            f"The coverage report {', '.join(reports)[:200]} measures no file of the repository."
        )
    return dict(lines)


def _measures(report: str, data: bytes, folder: Path) -> Iterator[Measure]:
    text = decode_document(data).strip()
    if text.startswith("mode:"):
        return _go_profile(text)
    if re.search(r"^SF:", text, re.MULTILINE):
        return _lcov(text)
    # expat fetches no outside entity, and limits how far inner ones may grow.
    if text.startswith("<") and (root := ElementTree.fromstring(data)).tag == "coverage":
        return _cobertura(root, folder)
    raise ReportError(f"{report} is not a Cobertura, LCOV or Go coverage report.")


def _cobertura(root: ElementTree.Element, folder: Path) -> Iterator[Measure]:
    sources = [(source.text or "").strip() for source in root.iter("source")] or [""]
    for entry in root.iter("class"):
        names = [PurePosixPath(source, entry.attrib["filename"]) for source in sources]
        name = max(names, key=lambda name: _existing_length(name, folder))
        for line in entry.iterfind("lines/line"):
            yield str(name), int(line.attrib["number"]), float(line.attrib["hits"]) > 0


def _existing_length(name: PurePosixPath, folder: Path) -> int:
    tails = (name.parts[start:] for start in range(name.is_absolute(), len(name.parts)))
    return next((len(tail) for tail in tails if os.path.isfile(folder.joinpath(*tail))), 0)


def _lcov(text: str) -> Iterator[Measure]:
    name = ""
    for line in text.splitlines():
        key, _, value = line.strip().partition(":")
        if key == "SF":
            name = value
        elif key == "DA":
            number, hits = value.split(",")[:2]
            yield name, int(number), float(hits) > 0


def _go_profile(text: str) -> Iterator[Measure]:
    for block in filter(None, map(_GO_BLOCK.fullmatch, text.splitlines())):
        first, last = int(block[2]), int(block[3])
        for number in range(first, min(last, first + _LONGEST_BLOCK) + 1):
            yield block[1], number, int(block[4]) > 0
