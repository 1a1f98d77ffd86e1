"""Finds the file sections and hunks in a text that may also hold prose, mail headers and code fences."""

import re

from executor.code import limits
from executor.code.errors import MalformedPatchError
from executor.code.linediff import split_lines
from executor.code.patch import headers, hunks
from executor.code.patch.model import Hunk, Report, Section, quote
from executor.text import decode_bytes

_MARKER = re.compile(rb"\\+ ?(?=No newline at end of file)")
_JOINED_FENCE = re.compile(rb"\+[^`]+```\s*$")
_PLAIN_DIFF = re.compile(rb"(?m)^(?:@@|\+\+\+ )")
_BINARY = re.compile(rb"Binary files? (.{1,4096}?)(?: and .*)? (?:differ|has changed)$|GIT binary patch$")
_INSTRUCTION = re.compile(rb"\*\*\* (Update File|Add File|Delete File|Move to): *(.+)")
_OTHER_FORMAT = re.compile(rb"@@@ |diff --(?:cc|combined) |\*{15}$|<{7} SEARCH")
_ADVICE = "Send a unified diff, as `git diff` writes it."


def parse_patch(text: bytes, report: Report) -> list[Section]:
    """The sections of the patch, in order."""
    if not text.strip():
        raise MalformedPatchError(f"The patch is empty. {_ADVICE}")
    sections = _Parser(text, report).run()
    if not sections:
        escaped = b"\\n@@" in text and b"\n" not in text.strip()
        cause = "its line breaks are written as \\n" if escaped else "no lines start with `--- ` and `+++ `"
        raise MalformedPatchError(f"The text holds no patch: {cause}. {_ADVICE}")
    return sections


class _Parser:
    """One pass over the lines. Each `_read_` method consumes what it recognises, and says whether it did."""

    def __init__(self, text: bytes, report: Report) -> None:
        self.lines = split_lines(text)
        self.report = report
        self.all_inset = not _PLAIN_DIFF.search(text)
        self.at = 0
        self.sections: list[Section] = []
        self.commit = 0
        self.hunk_count = 0
        self.in_header = False  # the last section may still get header lines
        self.in_message = True  # a commit message may hold anything
        self.in_envelope = False  # between `*** Begin Patch` and `*** End Patch`
        self.fence: bytes | None = None  # the language of the open code fence
        self.detached = False  # other text came after the last file's header or hunk
        self.after_hunk = False  # no empty line since the last hunk
        self.padded = True  # spaces at the end of a header line mean nothing

    def run(self) -> list[Section]:
        readers = (self._read_header, self._read_instruction, self._read_hunk, self._read_inset)
        while self.at < len(self.lines):
            line = self.lines[self.at].rstrip()
            if not line or not any(read(line) for read in readers):
                self._skip(line)
        if self.in_envelope:
            raise MalformedPatchError(
                "The patch has no `*** End Patch`, so it may be cut short. Send all of it."
            )
        return self.sections

    def _begin(self) -> Section:
        self.sections.append(Section(self.commit))
        limits.enforce(len(self.sections), limits.MAX_FILES, "files in one patch")
        self.in_header, self.in_message, self.after_hunk, self.detached = True, False, False, False
        return self.sections[-1]

    def _current(self) -> Section:
        """The section that a header line belongs to: the last if it is still open, or a new one."""
        return self.sections[-1] if self.in_header else self._begin()

    def _read_header(self, line: bytes) -> bool:
        if line.startswith(b"diff --git "):
            # A name can end in a space, but then git's next line does not.
            self.padded = b"".join(self.lines[self.at + 1 : self.at + 2]).rstrip(b"\r\n").endswith(b" ")
            self._begin().git_names = headers.read_git_names(self._with_its_spaces(line))
        elif hunks.starts_file(self.lines, self.at):
            headers.read_labels(self._current(), self.lines[self.at], self.lines[self.at + 1])
            self.at += 2
            self._read_headerless_hunk()
            return True
        elif hunks.starts_file_by_new_name(self.lines, self.at):
            self._current().new_name = headers.label_name(line)
            self.report.repair("Took a file's name from its `+++` line, since it has no `---` line.")
        elif not self.in_header and self._is_stray_action(line):
            headers.read_field(self._begin(), line)
        elif found := _BINARY.match(line[:10_000]):
            section = self._current()
            section.binary = True
            if found[1] and not section.git_names:
                section.old_name = section.new_name = decode_bytes(found[1])
            if not found[1]:
                return self._read_binary_patch(section)
        elif not (self.in_header and headers.read_field(self.sections[-1], self._with_its_spaces(line))):
            return False
        self.at += 1
        return True

    def _with_its_spaces(self, line: bytes) -> bytes:
        names_a_file = line.startswith((b"diff --git ", b"rename ", b"copy "))
        return self.lines[self.at].rstrip(b"\t\r\n") if names_a_file and not self.padded else line

    def _read_binary_patch(self, section: Section) -> bool:
        """Up to the first empty line. The reverse patch that may follow is passed over as other text is."""
        start = self.at = self.at + 1
        while self.at < len(self.lines) and self.lines[self.at].strip():
            self.at += 1
        section.binary_patch = b"".join(line.strip() + b"\n" for line in self.lines[start : self.at])
        return True

    def _is_stray_action(self, line: bytes) -> bool:
        """Whether git's header goes on here, although its `diff --git` line is missing or damaged."""
        if not hunks.FILE_ACTION.match(line) or (self.in_message and self.commit):
            return False
        return not self.sections or bool(self.sections[-1].hunks)

    def _read_instruction(self, line: bytes) -> bool:
        """The `*** Begin Patch` format, which some agents write."""
        if line in (b"*** Begin Patch", b"*** End Patch"):
            self.in_envelope = line == b"*** Begin Patch"
            self.report.repair("Read the `*** Begin Patch` format as a diff.")
        elif line == b"*** End of File" and self.sections and self.sections[-1].hunks:
            self.sections[-1].hunks[-1].at_end_of_file = True
        elif found := _INSTRUCTION.fullmatch(line):
            action, path = found[1], decode_bytes(found[2])
            section = self.sections[-1] if action == b"Move to" and self.sections else self._begin()
            section.source, section.target = section.source or path, path
            section.creates, section.deletes = action == b"Add File", action == b"Delete File"
            self.at += 1
            self._read_headerless_hunk()
            return True
        else:
            return False
        self.at += 1
        return True

    def _read_headerless_hunk(self) -> None:
        """A file's first hunk may come with no `@@` line at all."""
        self.in_header = False
        if self.at < len(self.lines) and not self.lines[self.at].startswith((b"@@", b"***")):
            end = hunks.find_end(self.lines, self.at, None)
            if any(line.startswith((b"+", b"-")) for line in self.lines[self.at : end]) and (
                self.lines[self.at].startswith((b" ", b"+", b"-"))
                or any(map(hunks.is_edit, self.lines[self.at : end]))
            ):
                self._add_hunk(b"@@", self.lines[self.at - 1])

    def _read_hunk(self, line: bytes) -> bool:
        if _OTHER_FORMAT.match(line):
            raise MalformedPatchError(f"Line {self.at + 1}, {quote(line)}, is in another format. {_ADVICE}")
        if not line.startswith(b"@@"):
            return False
        # Apart from its header, only context can confirm which file a hunk is for.
        if self.in_message or (self.detached and re.match(rb"@@ -\d+,0 ", line)):
            raise MalformedPatchError(
                f"The hunk at line {self.at + 1} names no file. Put `--- a/PATH` and `+++ b/PATH` before it."
            )
        self.at += 1
        self._add_hunk(line, self.lines[self.at - 1])
        return True

    def _add_hunk(self, header_line: bytes, line_before: bytes) -> None:
        self.hunk_count += 1
        limits.enforce(self.hunk_count, limits.MAX_HUNKS, "hunks in one patch")
        header, heading = hunks.read_header(header_line)
        end = hunks.find_end(self.lines, self.at, header)
        body = self._with_own_endings(self.lines[self.at : end], line_before)
        fenced = self.fence is not None
        if fenced and end == len(self.lines) and any(map(_JOINED_FENCE.match, body)):
            raise MalformedPatchError(
                "The code fence seems to close at the end of an added line. Put it on a line of its own."
            )
        body = [_MARKER.sub(rb"\\ ", line, 1) if line.startswith(b"\\") else line for line in body]
        readings = hunks.read_body(
            body, header, closed=self.in_envelope or (fenced and end < len(self.lines))
        )
        last = end == len(self.lines) and all(not line.strip() for line in body[len(readings[0].lines) :])
        abrupt = last and (fenced or not self.lines[-1].endswith(b"\n"))
        if header or readings[0].lines:
            self.sections[-1].hunks.append(
                Hunk(header, heading, readings, ends_text=last, ends_abruptly=abrupt)
            )
        self.at, self.in_header, self.after_hunk = end, False, True

    def _with_own_endings(self, body: list[bytes], header_line: bytes) -> list[bytes]:
        """git ends its own lines in LF, so a CR there was added to every line on the way."""
        if body and not body[-1].endswith(b"\n"):
            self.report.repair("Added the newline missing from the end of the patch.")
            model = next(
                (line for line in reversed(body[:-1]) if line.startswith(b"+")), (body[-2:] or body)[0]
            )
            body[-1] += b"\r\n" if model.endswith(b"\r\n") and not body[-1].endswith(b"\r") else b"\n"
        added = header_line[len(header_line.rstrip(b"\r\n")) :]
        if not added.startswith(b"\r"):
            return body
        self.report.repair("Converted the patch's CRLF line endings.")
        return [line.removesuffix(added) + b"\n" if line.endswith(added) else line for line in body]

    def _read_inset(self, line: bytes) -> bool:
        """Take the indentation or the `> ` off a diff, so that it is read next."""
        inset = hunks.inset_at(self.lines, self.at)
        if not inset:
            return False
        if not self.all_inset and (inset.strip() or (self.fence is None and self.in_message)):
            self.report.repair("Ignored a quoted diff, since the text also has one of its own.")
            return False
        self.report.repair("Removed the indentation or quoting around the diff.")
        for at in range(self.at, len(self.lines)):
            if self.lines[at].startswith(inset):
                self.lines[at] = self.lines[at].removeprefix(inset)
            elif self.lines[at].strip() in (b"", inset.strip()) or hunks.FENCE.match(
                self.lines[at].lstrip(b" \t>")
            ):
                self.lines[at] = self.lines[at].lstrip(b" \t>")
            else:
                break
            self.report.spend(50)
        return True

    def _skip(self, line: bytes) -> None:
        """Pass over a line that is no part of the diff, unless that would lose an edit."""
        if fence := hunks.FENCE.match(line.lstrip(b" \t>")):
            self.fence = fence[1].lower() if self.fence is None or fence[1] else None
            self.report.repair("Took the diff out of its code fence.")
        elif hunks.COMMIT_START.match(line) or line == b"--":
            self.commit += 1
            self.in_message, self.in_header = True, False
            self.report.repair("Ignored mail headers and commit messages.")
        elif line.startswith((b"Only in ", b"Submodule ")):
            self.report.note(f"The patch has no contents for {quote(line)}, so that is left as it is.")
        elif not self.in_message and self._is_lost_edit(line):
            raise MalformedPatchError(
                f"Line {self.at + 1}, {quote(line)}, looks like an edit but is outside any hunk. {_ADVICE}"
            )
        elif line and not line.startswith((b"diff ", b"Index: ", b"====")):
            self.report.repair("Ignored the text around the diff.")
        self.after_hunk = self.after_hunk and bool(line)
        self.detached = self.detached or (bool(line) and not self.in_header)
        self.in_header = self.in_header and not (fence or line.startswith((b"diff ", b"Index: ")))
        self.at += 1

    def _is_lost_edit(self, line: bytes) -> bool:
        if self.fence in (b"diff", b"patch", b"udiff") or self.in_envelope:
            return line.startswith((b"+", b"-"))
        return hunks.is_edit(line) and (self.after_hunk or self.in_header)
