"""Collect a command's output in bounded memory, and hand it on line by line."""

import codecs
from collections import deque
from collections.abc import Callable

OnLine = Callable[[str, str], None]

MAX_LINE = 16 * 1024 * 1024


class Capture:
    """Text of bounded size that keeps its start and its end."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.head = ""
        self.tail: deque[str] = deque()
        self.tail_size = 0
        self.total = 0

    def add(self, text: str) -> None:
        """Append text, dropping from the middle what no longer fits."""
        self.total += len(text)
        room = self.limit // 4 - len(self.head)
        self.head += text[:room]
        self.tail.append(text[room:])
        self.tail_size += len(self.tail[-1])
        while self.tail_size - len(self.tail[0]) > self.limit:
            self.tail_size -= len(self.tail.popleft())

    def __str__(self) -> str:
        tail = "".join(self.tail.copy())
        if self.total <= self.limit:
            return self.head + tail
        gap = f"\n[... {self.total - self.limit} characters left out ...]\n"
        return self.head + gap + tail[len(self.head) - self.limit :]


class Stream:
    """One output pipe: decodes it, captures it and cuts it into lines."""

    def __init__(self, name: str, both: Capture, on_line: OnLine | None) -> None:
        self.name, self.both, self.on_line = name, both, on_line
        self.capture = Capture(both.limit)
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.partial = ""

    def feed(self, data: bytes) -> None:
        """Process the next bytes. Empty bytes mean that the pipe has closed."""
        text = self.decoder.decode(data, final=not data)
        self.capture.add(text)
        self.both.add(text)
        if self.on_line is None:
            return
        *lines, rest = text.split("\n")
        if lines:
            lines[0], self.partial = self.partial + lines[0], ""
        self.partial += rest
        if self.partial and (not data or len(self.partial) > MAX_LINE):
            lines.append(self.partial)
            self.partial = ""
        for line in lines:
            self.on_line(self.name, line.removesuffix("\r"))
