"""Finds an installed browser without loading Playwright, for set-up, `doctor` and launching.

`python -m executor.browser.discovery [ENGINE]` prints its path, or how to get one.
"""

import importlib.util
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

PATH_VARIABLE = "RICEFACTOR_BROWSER_PATH"

# Fastest first: the headless shell starts, draws and captures sooner than the whole browser.
_DOWNLOADS = {
    "chromium": [
        ("chromium-headless-shell", "*/chrome-headless-shell"),
        ("chromium-headless-shell", "*/headless_shell"),
        ("chromium", "*/chrome"),
        ("chromium", "*/*.app/Contents/MacOS/*"),
    ],
    "firefox": [("firefox", "firefox/firefox"), ("firefox", "firefox/*.app/Contents/MacOS/firefox")],
    "webkit": [("webkit", "pw_run.sh")],
    "ffmpeg": [("ffmpeg", "ffmpeg-*")],
}
_PROGRAMS = {
    "chromium": [
        "chromium-headless-shell",
        "chrome-headless-shell",
        "chromium",
        "chromium-browser",
        "google-chrome",
        "google-chrome-stable",
        "microsoft-edge",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ],
    "firefox": ["firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox"],
    "webkit": [],
}
_PACKAGES = {"chromium": "chromium-headless-shell", "firefox": "firefox-esr"}


@dataclass(frozen=True)
class Installation:
    """A browser on this machine. Playwright's own Firefox is driven differently from a stock one."""

    path: str
    from_playwright: bool


def find_browser(engine: str = "chromium", *, headless: bool = True) -> Installation | None:
    """Return the browser in RICEFACTOR_BROWSER_PATH, else Playwright's download, else one on PATH."""
    if chosen := _chosen(engine):
        path = shutil.which(os.path.expanduser(chosen))
        return Installation(path, Path(path).is_relative_to(_download_folder())) if path else None
    found = [Installation(path, True) for path in _downloaded(engine)]
    found += [Installation(path, False) for name in _PROGRAMS[engine] if (path := shutil.which(name))]
    return next((one for one in found if headless or "headless" not in Path(one.path).name), None)


def find_ffmpeg() -> str | None:
    """Return the ffmpeg that encodes session videos, if there is one."""
    return shutil.which("ffmpeg") or next(iter(_downloaded("ffmpeg")), None)


def install_hint(engine: str = "chromium") -> str:
    """Say how to get the browser that `find_browser` did not find."""
    if chosen := _chosen(engine):
        return f"{PATH_VARIABLE} names {chosen}, which is not a program. Correct or unset it."
    package = (
        f", or install the system's package ({_PACKAGES[engine]} on Debian)" if engine in _PACKAGES else ""
    )
    return f"Run `{sys.executable} -m playwright install --with-deps {engine}`{package}."


def _chosen(engine: str) -> str | None:
    """The configured path, if it is a browser of this engine, judging by its name."""
    path = os.environ.get(PATH_VARIABLE, "")
    name = Path(path).name.lower()
    kind = "firefox" if "firefox" in name else "webkit" if name == "pw_run.sh" else "chromium"
    return path if path and kind == engine else None


def _download_folder() -> Path:
    if folder := os.environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        return Path(folder)
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches/ms-playwright"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ms-playwright"


def _downloaded(engine: str) -> list[str]:
    """Playwright's downloads, of the revisions that the installed Playwright drives."""
    spec = importlib.util.find_spec("playwright")
    if not spec or not spec.origin:
        return []
    manifest = json.loads((Path(spec.origin).parent / "driver/package/browsers.json").read_bytes())
    revisions = {entry["name"]: entry["revision"] for entry in manifest["browsers"]}
    return [
        str(path)
        for name, pattern in _DOWNLOADS[engine]
        for path in _download_folder().glob(f"{name.replace('-', '_')}-{revisions[name]}/{pattern}")
        if os.access(path, os.X_OK)
    ]


if __name__ == "__main__":
    wanted = sys.argv[1] if len(sys.argv) > 1 else "chromium"
    if not (installation := find_browser(wanted)):
        sys.exit(f"No {wanted} browser was found. {install_hint(wanted)}")
    print(installation.path)
