"""`rice-factor mcp` on this machine's installation, with no server running."""

import sqlite3
from contextlib import closing

from click.testing import CliRunner

from ricefactor.cli.mcp import mcp_command
from tests.executor.browser.site import Site
from tests.support.installation import new_installation
from tests.support.mcp_client import over_stdio
from tests.support.repos import PATCH, make_repository


def test_it_executes_runs_and_hosts_browsers_itself(tmp_path):
    root = make_repository(tmp_path / "greeter")
    with (
        Site() as site,
        new_installation(tmp_path / "home", scaled=False) as installation,
        closing(sqlite3.connect(installation.home / "db.sqlite3", isolation_level=None)) as database,
    ):
        database.execute("INSERT INTO browser_allowedhost (hosts) VALUES (?)", [site.host])
        with over_stdio(env=installation.env, cwd=root / "tests", mode="legacy") as call:
            session = call("browser_open", hosts=[site.host])["id"]
            page = {"url": site.page("<h1>Hello</h1>")}
            assert (
                "Hello"
                in call("browser_command", id=session, action="OPEN_PAGE", parameters=page)["snapshot"]
            )

            made = call("propose", patch=PATCH)
            assert (made["repo"], made["status"]) == ("greeter", "pending")
            assert installation.json("approve", made["id"])["author"] == "local-agent"
            assert call("wait_for_decision", id=made["id"])["status"] == "approved"
            assert call("apply", id=made["id"])["status"] == "applied"
        assert database.execute("SELECT status FROM browser_session").fetchall() == [("closed",)]
    assert "Welcome" in (root / "app.py").read_text()


def test_a_token_without_a_server_to_send_it_to_is_wrong_usage():
    result = CliRunner().invoke(mcp_command, ["--token", "rf_x"])
    assert result.exit_code == 2 and "--url" in result.stderr
