"""Shows hidden characters on a page."""

import unicodedata

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from ricefactor.lib.hidden import label, replace_hidden


def reveal(text: str) -> SafeString:
    """Escape text for HTML, with a label such as U+202E in place of each hidden character."""
    return mark_safe(replace_hidden(escape(text), _label_html))


def _label_html(character: str) -> str:
    name = unicodedata.name(character, "unprintable").lower()
    return f'<span class="invisible-char" title="{name}">{label(character)}</span>'
