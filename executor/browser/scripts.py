"""The JavaScript that runs inside pages, from the js folder. None of it is ever given a secret."""

from functools import cache
from pathlib import Path


@cache
def script(name: str) -> str:
    """Return the function in js/NAME.js, as an expression."""
    source = (Path(__file__).with_name("js") / f"{name}.js").read_text(encoding="utf-8")
    return "\n".join(line for line in source.splitlines() if not line.startswith("//")).rstrip(";")
