"""Records an installation for later releases to open: `python -m tests.stored.record NAME`.

The real product makes the data, with the example's scripted agent. It is kept as SQL and plain files, with
the remotes in git's fast-export format, and as a backup.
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
from tests.support.forges import TOKEN as FORGE_TOKEN, GitHub
from tests.support.installation import Installation, eventually
from tests.support.repos import FILES, PATCH, git, make_repository, new_file_patch
from tests.support.team import Clone

CHECKOUT = Path(__file__).parents[2]
PLACE = Path("/tmp/example")
SECRET_KEY = "the-key-of-the-stored-installations-which-protects-nothing"
TOKEN = "rf_stored_for_tests"
VIEW = {"viewport": {"width": 320, "height": 240}}
REPORT = '<testsuite><testcase classname="app" name="greets"/></testsuite>'
HOST = "https://git.example.invalid/team/"
#: What the stored walkthrough types into a password field.
TYPED_PASSWORD = "typed-in-a-walkthrough"


def host_remotes(folder):
    """Return the variables that make git find the repositories of `HOST` in `folder`."""
    return {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{folder}/.insteadOf",
        "GIT_CONFIG_VALUE_0": HOST,
    }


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
    call("owner", "/repos/greeter/checks", name="tests", command=f"echo '{REPORT}' > j.xml", junit="j.xml")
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


def use_remotes(installation, forge):
    """Leave a task's proposal, an open pull request, and a queue entry that waits for its remote."""
    seed = make_repository(PLACE / "seed")
    for name in ("shop", "manual"):
        git(PLACE, "clone", "-q", "--bare", seed, f"remotes/{name}.git")
        installation.json("repo", "add", f"{HOST}{name}.git", "--token-file", "-", input=FORGE_TOKEN)
    policy = ["landing=pull_request", "forge=github", f"forge_url={forge.url}"]
    installation.json("repo", "policy", *policy, "--repo", "shop")
    api, token = installation.client(TOKEN), installation.token("pusher", "agent")

    def read(path):
        return api.get(f"{path}?wait=60").raise_for_status().json()

    def push_and_approve(name, message, file):
        url = f"{installation.url}/git/{name}.git".replace("://", f"://pusher:{token}@")
        clone = Clone(url, PLACE / f"clone-{name}")
        clone.commit(message, {file: "Open daily\n"})
        path = f"/artifacts/{clone.propose()}"
        api.post(f"{path}/approve", json={"digest": read(path)["digest"]}).raise_for_status()
        return path

    path = push_and_approve("shop", "Offer the hours", "hours.txt")
    api.post(f"{path}/runs", json={"mode": "apply"}).raise_for_status()
    eventually(lambda: (read(path)["pull_request"] or {}).get("state") == "open")

    script = PLACE / "task-agent.sh"
    script.write_text("""echo Goodbye > bye.txt; echo '{"title": "Say goodbye", "summary": "Scripted."}'\n""")
    installation.env["SCRIPTED_KEY"] = "dummy-key-of-the-scripted-agent"
    model = ["--model-url", "https://model.example.invalid", "--key-env", "SCRIPTED_KEY"]
    installation.json("agent", "add", "scripted", "--command", f"/bin/sh {script}", *model)
    installation.json("task", "Add a farewell", "--agent", "scripted", "--repo", "shop")

    path = push_and_approve("manual", "Queue the hours\n\nPeople keep asking.", "hours.txt")
    (PLACE / "remotes/manual.git").rename(PLACE / "away.git")
    run = api.post(f"{path}/runs", json={"mode": "apply"}).raise_for_status().json()
    eventually(lambda: "Waiting for the remote" in api.get(f"/runs/{run['id']}/logs").text)
    installation.stop()
    (PLACE / "away.git").rename(PLACE / "remotes/manual.git")


def add_rows_that_need_a_browser():
    """What people would leave behind by using pages that the API has no route for."""
    from ricefactor.accounts.models import Role, User
    from ricefactor.approvals.models import ViewedFile
    from ricefactor.artifacts.models import Artifact
    from ricefactor.checks.models import Walkthrough
    from ricefactor.lib.sealing import seal
    from ricefactor.people.models import Identity, Provider
    from ricefactor.sessions.models import PlanLogin

    owner, issuer = User.objects.get(username="owner"), "https://accounts.example.invalid"
    details = {"client_id": "gate", "sealed_secret": seal("client secret"), "reviewers": "@example.com"}
    Provider.objects.create(name="Example", issuer=issuer, **details)
    joined = User.objects.create(username="joined", email="joined@example.com", role=Role.REVIEWER)
    Identity.objects.create(user=joined, issuer=issuer, subject="7", joined=True)
    ViewedFile.objects.create(
        proposal=Artifact.objects.get(title="Unwanted"), user=owner, fingerprint="0" * 64
    )
    plan = Artifact.objects.get(type="BrowserPlan")
    PlanLogin.objects.get_or_create(plan=plan, digest=plan.digest, owner=User.objects.get(username="bot"))
    front = Walkthrough.objects.get()
    typing = {"action": "TYPE_TEXT", "parameters": {"selector": "#password", "text": TYPED_PASSWORD}}
    signing_in = front.plan | {"steps": [*front.plan["steps"], typing]}
    Walkthrough.objects.create(repository=front.repository, name="Sign in", plan=signing_in)


def leave_passing_rows():
    """Rows that a running installation has only for a moment."""
    from django.utils import timezone

    from ricefactor.artifacts.models import Revision
    from ricefactor.checks.models import Examination
    from ricefactor.notifications.models import Webhook
    from ricefactor.ops.models import Process
    from ricefactor.runs.models import Worker

    Worker.objects.create(name="example-1-0000", queues={"code": 4}, expires_at=timezone.now())
    Process.objects.create(name="example-1-0000", role="worker", expires_at=timezone.now())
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
    (target / "remotes").mkdir()
    for remote in (PLACE / "remotes").iterdir():
        (target / "remotes" / f"{remote.stem}.git.txt").write_text(git(remote, "fast-export", "--all"))

    # The backup is made from the saved files, so that it names nothing of this machine either.
    saved = Installation(shutil.copytree(target / "home", PLACE / "saved"), RICEFACTOR_SECRET_KEY=SECRET_KEY)
    with closing(sqlite3.connect(saved.home / "db.sqlite3")) as database:
        database.executescript((target / "database.sql").read_text())
    saved.json("backup", target / "backup.zip")


def main(name):
    PLACE.mkdir()
    os.environ |= {"RICEFACTOR_HOME": str(PLACE / "home"), "RICEFACTOR_SECRET_KEY": SECRET_KEY}
    installation = Installation(PLACE / "home", **host_remotes(PLACE / "remotes"))
    try:
        recipe = {
            f"recipes/money/{f.name}": f.read_text() for f in (CHECKOUT / "examples/recipes/money").iterdir()
        }
        root = make_repository(PLACE / "greeter", FILES | recipe)
        shutil.copytree(CHECKOUT / "examples/recipes/scripted-agent", PLACE / "scripted-agent")
        with Site() as site, GitHub(PLACE / "remotes/shop.git") as forge:
            site.pages = dict.fromkeys(["/", "/hook"], (200, {"Set-Cookie": "cart=1"}, "<h1>Shop</h1>", 0))
            installation.up("--repo", root)
            setup_django()
            use(installation, root, site)
            use_remotes(installation, forge)
        installation.json("audit", "verify")
        add_rows_that_need_a_browser()
        leave_passing_rows()
        save(installation.home, root, Path(__file__).parent / "releases" / name)
    finally:
        installation.stop()
        shutil.rmtree(PLACE)


if __name__ == "__main__":
    main(*sys.argv[1:])
