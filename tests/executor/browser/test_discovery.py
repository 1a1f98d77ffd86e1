import json
import subprocess
import sys
from pathlib import Path

import playwright

from executor.browser.discovery import Installation, find_browser


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return str(path)


def test_the_setting_comes_before_playwrights_download_and_that_before_the_path(monkeypatch, tmp_path):
    monkeypatch.delenv("RICEFACTOR_BROWSER_PATH", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "cache"))
    assert find_browser("webkit") is None

    system, firefox = program(tmp_path / "bin/chromium"), program(tmp_path / "bin/firefox")
    program(tmp_path / "cache/chromium-1/chrome-linux/chrome")
    assert find_browser() == Installation(system, from_playwright=False)

    manifest = json.loads((Path(playwright.__file__).parent / "driver/package/browsers.json").read_text())
    download = program(tmp_path / f"cache/chromium-{manifest['browsers'][0]['revision']}/chrome-linux/chrome")
    assert find_browser() == Installation(download, from_playwright=True)

    monkeypatch.setenv("RICEFACTOR_BROWSER_PATH", program(tmp_path / "my-chrome"))
    assert find_browser().path == str(tmp_path / "my-chrome")
    assert find_browser("firefox").path == firefox


def test_finding_a_browser_and_reading_a_plan_do_not_load_playwright():
    imports = "import sys, executor.browser.plan, executor.browser.discovery as discovery"
    code = f"{imports}; discovery.find_browser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert "playwright" not in loaded.split()
