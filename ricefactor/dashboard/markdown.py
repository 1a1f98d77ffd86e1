"""Renders Markdown from people and agents so that it runs nothing, loads nothing and hides nothing.

Raw HTML, entities and link definitions stay text. A picture becomes a link, and a link shows its address.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from ricefactor.dashboard.visible import reveal
from ricefactor.lib.hidden import has_hidden

#: Longer text, in characters, is shown as it was written.
MAX_MARKDOWN = 40_000
_ISSUE = r"(?<![\w&/#])#(?P<issue>[1-9][0-9]{0,8})\b"
_BARE_ADDRESS = r"\bhttps?://[^\s<>\"]*[^\s<>\"'.,:;!?)\]]"
_LINKABLE = re.compile(f"{_BARE_ADDRESS}|{_ISSUE}")


class HasIssues(Protocol):
    """Something that belongs to a repository, such as a proposal."""

    @property
    def issues_url(self) -> str:
        """The address under which the forge has the repository's issues, or "" if there is no forge."""


class _Parser(MarkdownIt):
    """Accepts only web and mail addresses, and leaves them as they were written."""

    def validateLink(self, url: str) -> bool:
        return bool(re.match("https?://|mailto:", url, re.IGNORECASE | re.ASCII)) and not has_hidden(url)

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_PARSER = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["reference", "entity"])


def markdown(text: object, subject: HasIssues | None = None) -> SafeString:
    """Return the text as HTML, in a `div`. With a `subject`, `#1` links to its forge's issue."""
    source = str(text).replace("\r\n", "\n")
    return _render(source, subject.issues_url if subject and re.search(_ISSUE, source) else "")


@lru_cache(maxsize=256)
def _render(source: str, issues_url: str) -> SafeString:
    if len(source) <= MAX_MARKDOWN:
        writer = _Writer(issues_url)
        html = writer.write(_parse(source))
        # Markdown drops some text, such as a table's surplus cells and whatever is nested too deeply.
        dropped = Counter(source) - writer.shown
        if not any(each.isalnum() or not each.isascii() or has_hidden(each) for each in dropped):
            return format_html('<div class="markdown">{}</div>', mark_safe(html))
    return format_html('<div class="markdown prose">{}</div>', reveal(source))


def _parse(source: str) -> list[Token]:
    """Parse the text. A git diff without a fence, as under a reviewer's edit, is code up to the end."""
    diff = re.search("^diff --git ", source, re.MULTILINE)
    if not diff or re.search("```|~~~", words := source[: diff.start()]):
        return _PARSER.parse(source)
    return [*_PARSER.parse(words), Token("code_block", "code", 0, content=source[diff.start() :])]


class _Writer:
    """Writes the parser's tokens as HTML, and counts the characters that a reader gets to see."""

    def __init__(self, issues_url: str) -> None:
        self.shown: Counter[str] = Counter()
        self._issues_url = issues_url
        self._open_links: list[Token] = []

    def write(self, tokens: Sequence[Token] | None) -> str:
        return "".join(map(self._token, tokens or ()))

    def _token(self, token: Token) -> str:
        match token.type:
            case "inline":
                return self.write(token.children)
            case "text" | "text_special":
                return self._text(token.content) if self._open_links else self._linked_text(token.content)
            case "strong_open" | "strong_close" if token.markup == "__":  # As in __init__.py.
                return self._text(token.markup)
            case "code_inline":
                return f"<code>{self._text(token.content)}</code>"
            case "fence" | "code_block":
                label = f'<div class="muted small">{self._text(token.info)}</div>' if token.info else ""
                return f"{label}<pre><code>{self._text(token.content)}</code></pre>"
            case "link_open":
                self._open_links.append(token)
                return _link_start(str(token.attrs["href"]))
            case "link_close":
                return self._link_end()
            case "image":
                self._open_links.append(token)
                start = _link_start(str(token.attrs["src"]))
                return f"{start}Picture: {self.write(token.children)}{self._link_end()}"
            case "list_item_open" if token.info:
                self.shown.update(token.info)
                return f'<li value="{int(token.info)}">'
            case "heading_open" | "heading_close":  # They rank below the page's own headings.
                return f"<{'/' if token.nesting < 0 else ''}h{min(int(token.tag[1]) + 2, 6)}>"
            case "th_open" | "td_open" if token.attrs:  # The content security policy forbids `style`.
                return f'<{token.tag} class="{str(token.attrs["style"]).removeprefix("text-align:")}">'
        return "" if token.hidden else f"<{'/' if token.nesting < 0 else ''}{token.tag}>"

    def _text(self, text: str) -> str:
        self.shown.update(text)
        return reveal(text)

    def _linked_text(self, text: str) -> str:
        """Write text with links for its bare addresses and issue numbers."""
        html, done = [], 0
        for found in _LINKABLE.finditer(text):
            address = (
                (self._issues_url and f"{self._issues_url}/{found['issue']}") if found["issue"] else found[0]
            )
            if _PARSER.validateLink(address):
                html += [
                    self._text(text[done : found.start()]),
                    _link_start(address),
                    self._text(found[0]),
                    "</a>",
                ]
                done = found.end()
        return "".join([*html, self._text(text[done:])])

    def _link_end(self) -> str:
        """Close a link, and show its address and title after it unless its text is the address."""
        link = self._open_links.pop()
        parts = [] if link.markup == "autolink" else [str(value) for value in link.attrs.values() if value]
        return f'</a> <span class="muted small">({self._text(" ".join(parts))})</span>' if parts else "</a>"


def _link_start(address: str) -> str:
    return f'<a href="{escape(address)}" rel="nofollow noreferrer">' if address else "<a>"
