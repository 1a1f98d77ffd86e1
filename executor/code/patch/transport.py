"""Undoes what shells, terminals and mail programs do to a patch as a whole."""

import codecs
import email
import re

from executor.code import limits
from executor.code.patch.model import Report
from executor.text import wide_encoding

_COLOUR = rb"\x1b(?:\[[0-9;:]{0,40}[mK]|\(B)"
_COLOURED_HEADER = re.compile(rb"(?m)^(?:%s){1,8}(?:diff |--- |\+\+\+ |@@|[-+])" % _COLOUR)
_INSET_COLOURED_HEADER = re.compile(rb"(?m)^[ \t>]++(?:%s){1,8}(?:diff |--- )" % _COLOUR)
_JOINED_MARK = re.compile(rb"\n\xef\xbb\xbf(?=diff -|--- |From |Index: |commit |\x1b)")
_MAIL_START = re.compile(rb"(?m)^(?=From \S+ +\w{3} \w{3} +\d+ [\d:]+ \d{4})")
_ENCODED = re.compile(rb"(?im)^content-(transfer-encoding: *(quoted-printable|base64)|type: *multipart/)")


def restore_text(patch: bytes, report: Report) -> bytes:
    """The patch as the bytes that its author produced, as far as that can be known."""
    if encoding := wide_encoding(patch):
        patch = patch.decode(encoding, "replace").encode()
        report.repair(f"Converted the patch from {encoding.upper()}.")
    if patch.startswith(codecs.BOM_UTF8):
        patch = patch.removeprefix(codecs.BOM_UTF8)
        report.repair("Removed a byte order mark from the start of the patch.")
    if codecs.BOM_UTF8 in patch and _JOINED_MARK.search(patch):
        patch = _JOINED_MARK.sub(b"\n", patch)
        report.repair("Removed the byte order marks of patch files that were joined together.")
    if b"\r" in patch and b"\n" not in patch.rstrip():
        patch = patch.replace(b"\r", b"\n")
        report.repair("Converted the patch's CR line endings.")
    limits.enforce(patch.count(b"\n"), limits.MAX_LINES, "lines in one patch")
    if _ENCODED.search(patch):
        patch = b"".join(_decode_mail(mail, report) for mail in _MAIL_START.split(patch))
        limits.enforce(patch.count(b"\n"), limits.MAX_LINES, "lines in one patch")
    if b"\x1b" in patch and _is_coloured(patch):
        patch = re.sub(_COLOUR, b"", patch)
        report.repair("Removed terminal colour codes.")
    return patch


def _is_coloured(patch: bytes) -> bool:
    """In a diff that is not indented, an indented line with colour codes is context."""
    if _COLOURED_HEADER.search(patch):
        return True
    return b"\n@@" not in patch and bool(_INSET_COLOURED_HEADER.search(patch))


def _decode_mail(mail: bytes, report: Report) -> bytes:
    head = re.split(rb"\n\r?\n", mail, maxsplit=1)[0]
    if not _ENCODED.search(head):
        return mail
    limits.enforce(mail.lower().count(b"\ncontent-type:"), limits.MAX_NESTING, "parts in one mail")
    parts = [part.get_payload(decode=True) for part in email.message_from_bytes(mail).walk()]
    report.repair("Decoded the mail's transfer encoding.")
    return b"\n".join([head, b"", *(part for part in parts if isinstance(part, bytes))])
