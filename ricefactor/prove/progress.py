"""Shows on standard error what a proof is doing. Imports no Django."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from executor.text import without_colours
from ricefactor.lib.hidden import spell_out

_KEPT_LINES = 100_000


class Progress:
    """Prints each step as a line. The commands' output goes to a CI log whole, and to a terminal as one
    line that is overwritten. Anything else, such as an agent's shell, gets only the steps.
    """

    def __init__(self, *, verbose: bool) -> None:
        self.lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._is_verbose = verbose or os.environ.get("CI", "").lower() not in ("", "0", "false")
        self._started, self._latest = time.monotonic(), ""
        self._print: Callable[[str], None] = lambda line: click.echo(line, err=True)

    def step(self, text: str) -> None:
        """Print a line that stays."""
        line = f"[{time.monotonic() - self._started:5.1f} s] {spell_out(text)}"
        self.lines.append(line)
        self._latest = ""
        self._print(line)

    def say(self, line: str) -> None:
        """Print a line of a verdict, with no time before it."""
        self._print(without_colours(line))

    def detail(self, text: str) -> None:
        """Show output of a command."""
        for line in without_colours(text).splitlines():
            self.lines.append(shown := f"        | {spell_out(line)}")
            self._latest = spell_out(line.strip()) or self._latest
            if self._is_verbose:
                self._print(shown)

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Keep a spinner with the latest output on a terminal, for the length of the block."""
        if self._is_verbose or not sys.stderr.isatty():
            yield
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console, spinner = Console(stderr=True), Spinner("dots")

        def status() -> Spinner:
            text = Text(f"{time.monotonic() - self._started:5.0f} s  {self._latest}", style="dim")
            text.truncate(console.width - 4, overflow="ellipsis")
            spinner.update(text=text)
            return spinner

        self._print = lambda line: console.print(Text(line), soft_wrap=True)
        with Live(console=console, get_renderable=status, transient=True, refresh_per_second=8):
            yield
