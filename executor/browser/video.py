"""Records the active tab as one WebM video, through ffmpeg."""

import asyncio
import contextlib
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from playwright.async_api import Error, Page

from executor.browser.config import Viewport
from executor.browser.discovery import find_ffmpeg
from executor.browser.errors import BrowserError, Code

_FPS = 10
_LONGEST_STILL = 2 * _FPS
_MAX_FRAMES = 30 * 60 * _FPS
_MAX_BACKLOG = 32 * 1024 * 1024


class VideoRecorder:
    """Feeds the browser's frames to an encoder. Pauses are cut to two seconds, the whole to 30 minutes."""

    _encoder: asyncio.subprocess.Process

    def __init__(self, viewport: Viewport) -> None:
        self._width, self._height = viewport.width & ~1, viewport.height & ~1
        self._page: Page | None = None
        self._frame = b""
        self._written = 0
        self._tick = 0

    async def __aenter__(self) -> Self:
        ffmpeg = find_ffmpeg()
        if not ffmpeg:
            raise BrowserError(Code.INVALID_CONFIG, "Video needs ffmpeg: install the system's ffmpeg package")
        self._folder = tempfile.TemporaryDirectory(prefix="ricefactor-video-")
        self._file = Path(self._folder.name, "video.webm")
        options = (
            f"-loglevel error -f image2pipe -framerate {_FPS} -c:v mjpeg -i pipe:0 -an "
            f"-vf scale={self._width}:{self._height} -c:v vp8 -deadline realtime -speed 8 -b:v 1M -threads 1"
        )
        self._encoder = await asyncio.create_subprocess_exec(
            ffmpeg,
            *options.split(),
            self._file,
            stdin=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._encoder.kill()
        await self._encoder.wait()
        self._folder.cleanup()

    async def follow(self, page: Page) -> None:
        """Record `page` from now on."""
        if page is not self._page:
            await self._stop()
            self._page = page
            await page.screencast.start(
                on_frame=self._on_frame, size={"width": self._width, "height": self._height}
            )

    async def finish(self) -> bytes | None:
        """Return the video, or None if the browser drew nothing."""
        if self._page:
            with contextlib.suppress(Error):  # The last frame of the stream can be older than the page.
                self._on_frame({"data": await self._page.screenshot(type="jpeg", timeout=3000)})
        await self._stop()
        self._write(_FPS)
        if self._encoder.stdin:
            self._encoder.stdin.close()
        await self._encoder.wait()
        return self._file.read_bytes() if self._written and self._file.exists() else None

    async def _stop(self) -> None:
        if self._page:
            with contextlib.suppress(Error):
                await self._page.screencast.stop()

    def _on_frame(self, frame: Any) -> None:
        tick = int(time.monotonic() * _FPS)
        self._write(min(tick - self._tick, _LONGEST_STILL))
        self._frame, self._tick = frame["data"], tick

    def _write(self, copies: int) -> None:
        pipe = self._encoder.stdin
        if not pipe or pipe.is_closing() or not self._frame or self._written >= _MAX_FRAMES:
            return
        if pipe.transport.get_write_buffer_size() < _MAX_BACKLOG:
            pipe.write(self._frame * copies)
            self._written += copies
