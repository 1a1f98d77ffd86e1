"""What `rice-factor doctor` says about browsers."""

from collections.abc import Iterator

from executor.browser.discovery import find_browser, find_ffmpeg, install_hint
from ricefactor.findings import Finding

_WITHOUT = {
    "chromium": "Browser sessions and BrowserPlans need it.",
    "firefox": "Only sessions that ask for Firefox need it.",
}


def findings() -> Iterator[Finding]:
    """The browsers, and the encoder of session videos."""
    for engine, consequence in _WITHOUT.items():
        if found := find_browser(engine):
            yield Finding(engine.capitalize(), True, found.path)
        else:
            yield Finding(engine.capitalize(), False, consequence, install_hint(engine))
    if ffmpeg := find_ffmpeg():
        yield Finding("Session video", True, ffmpeg)
    else:
        yield Finding("Session video", False, "Sessions cannot record video.", "Install the ffmpeg package.")
