"""Each role's prompt is a Markdown file here, with $names for what a build fills in."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from importlib import resources
from itertools import accumulate
from string import Template

_MAX_LISTING = 200_000


def render(name: str, values: Mapping[str, object]) -> str:
    """The prompt in `name`.md. Values go in as they are, and are never expanded again."""
    template = resources.files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")
    return Template(template).substitute(values)


def section(title: str, body: str) -> str:
    """A part of a prompt that is left out when it has nothing to say."""
    return f"\n## {title}\n\n{body}\n" if body else ""


def bullets(items: Iterable[object]) -> str:
    """A Markdown list."""
    return "\n".join(f"- {item}" for item in items)


def fenced(text: str) -> str:
    """Quotes text with a fence that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def listing(files: Mapping[str, str], folder: str = "") -> str:
    """Files with their names.

    Past a generous size, the largest are only named, with the `folder` to find them in.
    """
    sizes = accumulate(sorted(map(len, files.values())))
    fitting = sorted(files, key=lambda path: len(files[path]))[: sum(size <= _MAX_LISTING for size in sizes)]
    return "\n\n".join(
        f"`{path}`:\n\n{fenced(text)}"
        if path in fitting
        else f"`{path}` is too long to show here. Read it all at `{posixpath.join(folder, path)}`."
        for path, text in sorted(files.items())
    )
