"""Printing a command's output and errors. This module does not import Django."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
from pydantic_core import to_jsonable_python

from executor.code import ExecutorError
from ricefactor.lib.errors import Refusal
from ricefactor.lib.hidden import label, replace_hidden

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def inherited(name: str) -> object:
    """Return an option that was given before the subcommand's name."""
    return click.get_current_context().find_root().params.get(name)


def visible(text: str) -> str:
    """Replace invisible characters and terminal control codes with labels."""
    return replace_hidden(text, lambda character: f"<{label(character)}>")


def table(rows: Iterable[Sequence[object]]) -> str:
    """Rows as aligned columns."""
    cells = [[visible(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def print_json(document: object) -> None:
    """Print a schema, dataclass or plain value as the command's one JSON document."""
    click.echo(json.dumps(to_jsonable_python(document, by_alias=True), indent=2))


@contextmanager
def reporting_refusals(as_json: bool) -> Iterator[None]:
    """Turn a refusal into its message, or its API shape, and exit status 1."""
    try:
        yield
    except (Refusal, ExecutorError) as error:
        if as_json:
            print_json(Refusal(error.code, str(error)).to_dict())
        click.echo(f"Error: {visible(str(error))} [{error.code}]", err=True)
        raise SystemExit(1) from None
