"""Records an installation for later releases to open: `python -m tests.stored.record NAME`.

The real product makes the data, with the example's scripted agent. It is kept as SQL and plain files.
"""

import os
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from ricefactor.cli.boot import setup_django
from tests.executor.browser.site import Site
from tests.support.installation import Installation, eventually
from tests.support.repos import FILES, PATCH, make_repository, new_file_patch

CHECKOUT = Path(__file__).parents[2]
PLACE = Path("/tmp/example")
SECRET_KEY = "the-key-of-the-stored-installations-which-protects-nothing"
TOKEN = "rf_stored_for_tests"
VIEW = {"viewport": {"width": 320, "height": 240}}


def configure(site):
    """What an admin would enter in the Django admin."""
    from ricefactor.accounts.models import Token, User
    from ricefactor.accounts.secrets import hash_secret
    from ricefactor.approvals.models import Policy
    from ricefactor.lib.sealing import seal
    from ricefactor.notifications.models import EmailPreference, Webhook
    from ricefactor.repos.models import Repository
    from ricefactor.sessions.models import AllowedHost, Secret

    repository, owner = Repository.objects.get(), User.objects.get(username="owner")
    Token.objects.filter(user=owner).update(secret_hash=hash_secret(TOKEN))
    policy = Policy.objects.create(repository=repository, expires_after=timedelta(days=36_500))
    policy.required_reviewers.create(pattern="*.sql").reviewers.add(owner)
    AllowedHost.objects.create(hosts="shop.example.invalid", repository=repository)
    Secret.objects.create(name="password", hosts=site.host, sealed_value=seal("open sesame"))
    Webhook.objects.create(name="chat", url=f"http://{site.host}/hook", secret="whsec_c3RvcmVk")
    EmailPreference.objects.create(user=owner, on_decided=False)


def use(installation, root, site):
    """A little of everything that people and agents do."""
    installation.token("owner", "admin")
    bot = installation.json("token", "create", "bot", "--role", "agent", "--repo", root)["token"]
    configure(site)
    clients = {"owner": installation.client(TOKEN), "bot": installation.client(bot)}

    def call(who, path, /, **body):
        reply = clients[who].post(path, json=body) if body else clients[who].get(f"{path}?wait=60")
        assert reply.status_code == 200, reply.text
        return reply.json()

    def propose(title, patch):
        return call(
            "bot", f"/artifacts/{call('bot', '/artifacts', repo='greeter', title=title, patch=patch)['id']}"
        )

    agent = f"/usr/bin/python3 {PLACE}/scripted-agent/scripted_agent.py"
    installation.json("build", "recipes/money", "--agent-command", agent, program="recipe-executor", cwd=root)

    call("owner", "/repos/greeter/checks", name="compiles", command="test -s app.py")
    applied = propose("Welcome people", PATCH)
    path = f"/artifacts/{applied['id']}"
    call("owner", f"{path}/comments", body="Warmer, please", path="app.py", line=2)
    call("owner", f"{path}/request-changes", digest=applied["digest"])
    digest = call("bot", f"{path}/revisions", patch=PATCH.replace("Welcome", "Warm welcome"))["digest"]
    call("bot", path)
    call("owner", f"{path}/approve", digest=digest)
    call("bot", f"/runs/{call('bot', f'{path}/runs', mode='apply', commit=True)['id']}")
    call("owner", f"/artifacts/{propose('Unwanted', new_file_patch('no.txt'))['id']}/reject", reason="No")
    propose("Does not fit", PATCH)

    session = f"/sessions/{call('bot', '/sessions', repo='greeter', hosts=[site.host], **VIEW)['sessionId']}"
    call("owner", f"{session}/approve", reason="")
    shot = call("bot", f"{session}/commands", action="OPEN_PAGE", parameters={"url": "/"})["screenshotId"]
    call("bot", f"{session}/login", name="shop")
    call("bot", f"{session}/plan", title="Open the shop")
    clients["bot"].delete(session)
    call("owner", f"/screenshots/{shot}/baseline", name="front")
    call("owner", f"/screenshots/{shot}/annotations", x=1, y=1, width=50, height=20, text="Heading")

    plan = {"hosts": ["localhost:8000"], "steps": [{"action": "OPEN_PAGE", "parameters": {"url": "/"}}]}
    call("owner", "/repos/greeter/environment", serve_command="python3 -m http.server $PORT")
    call("owner", "/repos/greeter/walkthroughs", name="Front", plan=plan | VIEW)
    waiting = propose("Add a guide", new_file_patch("guide.md", "Café\n"))
    call("owner", f"/artifacts/{waiting['id']}/checks/allow", digest=waiting["digest"], kind="setup")
    call("bot", f"/artifacts/{waiting['id']}")
    call("owner", f"/artifacts/{waiting['id']}/approve", digest=waiting["digest"])
    eventually(lambda: all(run["finished_at"] for run in call("owner", "/runs")["items"]), 300)


def leave_passing_rows():
    """Rows that a running installation has only for a moment."""
    from django.utils import timezone

    from ricefactor.artifacts.models import Revision
    from ricefactor.checks.models import Examination
    from ricefactor.notifications.models import Webhook
    from ricefactor.runs.models import Worker

    Worker.objects.create(name="example-1-0000", queues={"code": 4}, expires_at=timezone.now())
    Examination.objects.create(revision=Revision.objects.filter(artifact__status="applied").last())
    Webhook.objects.update(is_active=False)  # Its address was only this recording's.


def save(home, root, target):
    def neutral(text):
        for local, shown in {
            str(CHECKOUT): "/opt/rice-factor",
            f"{socket.gethostname()}-": "example-",
        }.items():
            text = text.replace(local, shown)
        return text

    target.mkdir()
    with closing(sqlite3.connect(home / "db.sqlite3")) as database:
        (target / "database.sql").write_text(neutral("\n".join(database.iterdump())) + "\n")
    shutil.copytree(root, target / "repository", ignore=shutil.ignore_patterns(".git"))
    shutil.copytree(home / "screenshots", target / "home/screenshots")
    for state in home.glob("recipes/**/*.json"):
        copy = target / "home" / state.relative_to(home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(neutral(state.read_text()))


def main(name):
    PLACE.mkdir()
    os.environ |= {"RICEFACTOR_HOME": str(PLACE / "home"), "RICEFACTOR_SECRET_KEY": SECRET_KEY}
    installation = Installation(PLACE / "home")
    try:
        recipe = {
            f"recipes/money/{f.name}": f.read_text() for f in (CHECKOUT / "examples/recipes/money").iterdir()
        }
        root = make_repository(PLACE / "greeter", FILES | recipe)
        shutil.copytree(CHECKOUT / "examples/recipes/scripted-agent", PLACE / "scripted-agent")
        with Site() as site:
            site.pages = dict.fromkeys(["/", "/hook"], (200, {"Set-Cookie": "cart=1"}, "<h1>Shop</h1>", 0))
            installation.up("--repo", root)
            setup_django()
            use(installation, root, site)
            installation.stop()
        installation.json("audit", "verify")
        leave_passing_rows()
        save(installation.home, root, Path(__file__).parent / "releases" / name)
    finally:
        installation.stop()
        shutil.rmtree(PLACE)


if __name__ == "__main__":
    main(*sys.argv[1:])
