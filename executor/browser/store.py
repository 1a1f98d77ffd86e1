"""Screenshots in a folder, for use as a library: a folder for each session, a JSON file beside each image."""

import contextlib
import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from executor.browser.config import ScreenshotConfig
from executor.browser.results import Screenshot

FORMAT_VERSION = 1


class ScreenshotFolder:
    """Saves, finds and removes screenshots. Baselines are copies, which clean-up leaves alone."""

    def __init__(self, config: ScreenshotConfig) -> None:
        self._root = config.directory or Path()
        self._policy = config.cleanup

    def save(self, shot: Screenshot) -> Path:
        """Write an image and its metadata, never over another, and clean up if that is due."""
        path = self._root / shot.session_id / shot.file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            path = path.with_stem(f"{path.stem}_{shot.id[-12:]}")
        path.write_bytes(shot.data)
        metadata = {"version": FORMAT_VERSION, **shot.metadata(), "fileName": path.name}
        Path(f"{path}.json").write_text(json.dumps(metadata), encoding="utf-8")
        self._clean_if_due()
        return path

    def find(self, screenshot_id: str) -> Path | None:
        """Return the image file of a screenshot, if it is still there."""
        return next((image for image, metadata in self._entries() if metadata["id"] == screenshot_id), None)

    def set_baseline(self, name: str, data: bytes) -> None:
        """Keep an image under a name, for ASSERT_SCREENSHOT."""
        path = self._baseline_path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def baseline(self, name: str) -> bytes | None:
        """Return the baseline of that name, or else the screenshot with that id."""
        path = self._baseline_path(name)
        found = path if path.exists() else self.find(name)
        return found.read_bytes() if found else None

    def clean(self) -> int:
        """Remove what is too old, or beyond a session's count. Return how many images went."""
        oldest = time.time() - self._policy.max_age / 1000
        kept: dict[Path, int] = defaultdict(int)
        removed = 0
        for image, _ in sorted(self._entries(), key=lambda entry: entry[1]["timestamp"], reverse=True):
            kept[image.parent] += 1
            with contextlib.suppress(FileNotFoundError):  # Another session is cleaning too.
                if kept[image.parent] > self._policy.max_count or image.stat().st_mtime < oldest:
                    image.unlink()
                    Path(f"{image}.json").unlink()
                    removed += 1
        return removed

    def _clean_if_due(self) -> None:
        stamp = self._root / ".cleaned"
        last = stamp.stat().st_mtime if stamp.exists() else 0
        if self._policy.enabled and time.time() - last >= self._policy.interval_seconds:
            stamp.touch()
            self.clean()

    def _baseline_path(self, name: str) -> Path:
        return self._root / "baselines" / f"{quote(name, safe='')}.image"

    def _entries(self) -> list[tuple[Path, dict[str, Any]]]:
        """The images that this class wrote. Any other file in the folder is not ours to remove."""
        entries = []
        for sidecar in self._root.glob("*/*.json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                metadata = json.loads(sidecar.read_bytes())
                if metadata["sessionId"] == sidecar.parent.name and metadata["fileName"] == sidecar.stem:
                    entries.append((sidecar.with_suffix(""), metadata))
        return entries
