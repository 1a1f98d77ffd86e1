"""The package works away from the checkout. Run with `scripts/test -m package`."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support import installation as support
from tests.support.repos import PATCH, git, make_repository

CHECKOUT = Path(__file__).parents[2]
pytestmark = pytest.mark.package


def uv(*args):
    subprocess.run([support.BIN / "uv", "--quiet", *map(str, args)], check=True)


def wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}@{git(CHECKOUT, 'rev-parse', 'HEAD').strip()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_serves_styled_pages_and_does_the_main_job(source, tmp_path, monkeypatch, request):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--constraints", CHECKOUT / "constraints.txt", source(tmp_path))
    monkeypatch.setattr(support, "BIN", venv / "bin")
    root = make_repository(tmp_path / "greeter")
    installed = support.Installation(tmp_path / "home", PYTHONPATH="")
    request.addfinalizer(installed.stop)

    installed.up("--repo", root)
    api = installed.client(installed.token("lead", "reviewer"))
    artifact = api.post("/artifacts", json={"repo": "greeter", "title": "Welcome", "patch": PATCH}).json()
    browser = httpx.Client(base_url=installed.url, follow_redirects=True, trust_env=False)
    browser.get(installed.sign_in_link)
    page = browser.get(artifact["url"]).raise_for_status().text
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert any(asset.endswith(".css") for asset in assets)
    assert all(browser.get(asset).raise_for_status().content for asset in assets)

    api.post(f"/artifacts/{artifact['id']}/approve", json={"digest": artifact["digest"]})
    run = api.post(f"/artifacts/{artifact['id']}/runs", json={"mode": "apply", "commit": True}).json()
    assert api.get(f"/runs/{run['id']}?wait=60").json()["status"] == "success"
    assert "Welcome" in git(root, "show", "HEAD:app.py")

    package = next(venv.glob("lib/*/site-packages"))
    shipped = git(CHECKOUT, "ls-files", "ricefactor", "executor", "recipes").splitlines()
    assert [name for name in shipped if not (package / name).exists()] == []
    assert installed.run("--help", program="recipe-executor").returncode == 0
