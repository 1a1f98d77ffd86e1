"""The dashboard's icons: strokes on a 16 by 16 grid, inlined so that they take the colour of the text."""

from django.utils.html import format_html
from django.utils.safestring import SafeString

_RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z"
_FRAME = (
    "M3.5 2.5h9A1.5 1.5 0 0 1 14 4v8a1.5 1.5 0 0 1-1.5 1.5h-9A1.5 1.5 0 0 1 2 12V4a1.5 1.5 0 0 1 1.5-1.5z"
)
_SHEET = "M9 1.75H4.5A1.5 1.5 0 0 0 3 3.25v9.5a1.5 1.5 0 0 0 1.5 1.5h7a1.5 1.5 0 0 0 1.5-1.5v-7z"
_BOLT_CASE = "M4 7h8a1 1 0 0 1 1 1v5a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1V8a1 1 0 0 1 1-1z"

PATHS = {
    "alert": "M8 2.25 14.25 13.25H1.75zM8 6.75v2.5M8 11.25v.01",
    "arrow-left": "M13 8H3M7 4 3 8l4 4",
    "arrow-right": "M3 8h10M9 4l4 4-4 4",
    "bell": "M4 6.5a4 4 0 0 1 8 0V9l1.5 2.5h-11L4 9zM6.75 14h2.5",
    "book": "M3 12.5v-9A1.5 1.5 0 0 1 4.5 2H13v12H4.5a1.5 1.5 0 0 1 0-3H13",
    "bot": "M4 5h8a1.5 1.5 0 0 1 1.5 1.5V12a1.5 1.5 0 0 1-1.5 1.5H4A1.5 1.5 0 0 1 2.5 12V6.5"
    "A1.5 1.5 0 0 1 4 5zM8 5V2.25M6 8.5v1.25M10 8.5v1.25",
    "box": "M8 1.75 13.75 4.75v6.5L8 14.25l-5.75-3v-6.5zM2.5 5 8 8l5.5-3M8 8v6",
    "chart": "M2.5 2.5v11h11M5.75 10.75v-3M8.75 10.75v-6.5M11.75 10.75V6.5",
    "check": "M3 8.5 6.5 12 13 4.5",
    "check-circle": _RING + "M5.25 8.25 7.25 10.25 10.75 6",
    "chevron-down": "M4 6l4 4 4-4",
    "chevron-right": "M6 4l4 4-4 4",
    "circle": _RING,
    "clock": _RING + "M8 4.75V8l2.25 1.5",
    "code": "M5 4.5 1.75 8 5 11.5M11 4.5 14.25 8 11 11.5",
    "comment": "M3.5 2.5h9A1.5 1.5 0 0 1 14 4v5.5a1.5 1.5 0 0 1-1.5 1.5H8l-3 2.75V11H3.5A1.5 1.5 0 0 1 2 9.5"
    "V4a1.5 1.5 0 0 1 1.5-1.5z",
    "commit": "M8 5.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 0 0 0-5.5zM1.5 8h3.75M10.75 8h3.75",
    "copy": "M6.5 5.5h6a1 1 0 0 1 1 1v6a1 1 0 0 1-1 1h-6a1 1 0 0 1-1-1v-6a1 1 0 0 1 1-1z"
    "M2.5 10V3.5a1 1 0 0 1 1-1H10",
    "diff": _SHEET + "M8 5v4M6 7h4M6 11.25h4",
    "dot-circle": _RING + "M8 7.25a.75.75 0 1 0 0 1.5a.75.75 0 0 0 0-1.5z",
    "download": "M8 2.5v8M4.75 7.25 8 10.5l3.25-3.25M2.75 13.5h10.5",
    "edit": "M11 2.25 13.75 5l-8 8-3.5.75.75-3.5z",
    "external": "M9.5 2.5h4v4M13.5 2.5l-6 6M12 9.5v4H2.5V4h4",
    "eye": "M1.5 8Q4 3.5 8 3.5T14.5 8Q12 12.5 8 12.5T1.5 8zM8 6.5a1.5 1.5 0 1 0 0 3a1.5 1.5 0 0 0 0-3z",
    "file": _SHEET + "M9 2v3.75h3.75",
    "flag": "M3.5 14V2.5h9l-2 3.25 2 3.25h-9",
    "folder": "M2 3h4.25l1.5 2H14v8H2z",
    "globe": _RING + "M2 8h12M8 1.75c-3.5 3.5-3.5 9 0 12.5c3.5-3.5 3.5-9 0-12.5",
    "image": _FRAME + "M2.25 11.5 6 8l3 2.75L11 9l2.75 2.25M10.5 5.75v.01",
    "inbox": "M2 9l1.75-6h8.5L14 9v4H2zM2 9h3.5l1 1.75h3l1-1.75H14",
    "info": _RING + "M8 7.5V11M8 5v.01",
    "key": "M5.25 7.75a3 3 0 1 0 0 6a3 3 0 0 0 0-6zM7.5 8.5l6-6M11.5 4.5l2 2",
    "keyboard": "M1.75 4h12.5v8H1.75zM4.75 6.75v.01M8 6.75v.01M11.25 6.75v.01M5.5 9.5h5",
    "link": "M6.25 9.75l3.5-3.5M7 4.5l1.25-1.25a3.2 3.2 0 0 1 4.5 4.5L11.5 9M9 11.5l-1.25 1.25"
    "a3.2 3.2 0 0 1-4.5-4.5L4.5 7",
    "list": "M6 4h8M6 8h8M6 12h8M2.5 4v.01M2.5 8v.01M2.5 12v.01",
    "lock": _BOLT_CASE + "M5.25 7V4.75a2.75 2.75 0 0 1 5.5 0V7",
    "menu": "M2.5 4h11M2.5 8h11M2.5 12h11",
    "minus-circle": _RING + "M5.5 8h5",
    "play": "M4.5 2.75 13 8l-8.5 5.25z",
    "plus": "M8 3v10M3 8h10",
    "refresh": "M13.5 8.5A5.5 5.5 0 1 1 12 4.25l1.5 1.5M13.5 2.25v3.5H10",
    "search": "M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 0 0 0-9.5zM10.5 10.5l3.25 3.25",
    "server": "M2 2.75h12v4.25H2zM2 9h12v4.25H2zM4.5 4.9v.01M4.5 11.1v.01",
    "settings": "M2 4.75h12M2 11.25h12M10.5 2.75v4M5.5 9.25v4",
    "shield": "M8 1.75l5.25 2V8c0 3-2.25 5.25-5.25 6.25C5 13.25 2.75 11 2.75 8V3.75zM5.75 8l1.6 1.6 2.9-3.2",
    "sign-out": "M6.5 2.5H3v11h3.5M6.5 8H14M11 5l3 3-3 3",
    "spinner": "M8 1.75A6.25 6.25 0 1 1 1.75 8",
    "stop": "M4 4h8v8H4z",
    "terminal": _FRAME + "M4.75 6l2 2-2 2M8.75 10.25h2.5",
    "theme": _RING + "M8 2v12M10 2.5v11M12 3.5v9",
    "trash": "M2.5 4.25h11M6 4V2h4v2M3.75 4.5l.75 9.5h7l.75-9.5",
    "undo": "M5.5 2.75 2.5 5.75l3 3M2.75 5.75h7a3.75 3.75 0 0 1 0 7.5H6",
    "unlock": _BOLT_CASE + "M5.25 7V4.75a2.75 2.75 0 0 1 5.3-1",
    "upload": "M8 10.5v-8M4.75 5.75 8 2.5l3.25 3.25M2.75 13.5h10.5",
    "user": "M8 2.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 0 0 0-5.5zM2.75 13.75c1-4.75 9.5-4.75 10.5 0",
    "users": "M6 2.75a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5zM1.5 13.25c1-4 8-4 9 0M11 3a2.5 2.5 0 0 1 0 4.5"
    "M12.25 10.25q1.75.75 2.25 3",
    "x": "M4 4l8 8M12 4l-8 8",
    "x-circle": _RING + "M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2",
}


def draw(name: str, css_class: str = "") -> SafeString:
    """Return the icon as decorative SVG; the text beside it carries the meaning."""
    return format_html(
        '<svg class="icon icon-{} {}" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>',
        name,
        css_class,
        PATHS[name],
    )
