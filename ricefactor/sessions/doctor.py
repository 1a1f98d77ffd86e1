"""What `rice-factor doctor` says about browsers."""

from collections.abc import Iterator

from executor.browser import (
    BrowserError,
    ExecutorConfig,
    SessionManager,
    find_browser,
    find_ffmpeg,
    install_hint,
)
from ricefactor.lib.findings import Finding

_WITHOUT = {
    "chromium": "Browser sessions and BrowserPlans need it.",
    "firefox": "Only sessions that ask for Firefox need it.",
}


def findings() -> Iterator[Finding]:
    """The browsers, and the encoder of session videos."""
    for engine, consequence in _WITHOUT.items():
        if found := find_browser(engine):
            yield from (
                _try_chromium(found.path) if engine == "chromium" else [Finding("Firefox", True, found.path)]
            )
        else:
            yield Finding(engine.capitalize(), False, consequence, install_hint(engine))
    if ffmpeg := find_ffmpeg():
        yield Finding("Session video", True, ffmpeg)
    else:
        yield Finding("Session video", False, "Sessions cannot record video.", "Install the ffmpeg package.")


def _try_chromium(path: str) -> Iterator[Finding]:
    with SessionManager(ExecutorConfig(log_level="ERROR")) as manager:
        try:
            manager.create_session()
        except BrowserError as error:
            yield Finding("Chromium", False, f"{path}: {error}", install_hint("chromium"))
            return
        yield Finding("Chromium", True, path)
        if manager.unsandboxed:
            fix = (
                "Run as another user than root, with user namespaces allowed. On Ubuntu 24.04, give "
                f"{path} an AppArmor profile that has the rule `userns,`."
            )
            yield Finding("Chromium's sandbox", False, f"{manager.unsandboxed} Pages run without it.", fix)
