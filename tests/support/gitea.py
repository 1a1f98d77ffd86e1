"""A real Gitea of the tests' own: on loopback, with SQLite, in a temporary folder.

`gitea()` is the one that lasts as long as this process. Names are made unique, so tests can share it.
"""

import os
import secrets
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.services import Server, unavailable

INSTALLED = Path(__file__).parents[2] / ".tools/gitea/bin/gitea"
PASSWORD = "only-for-tests"

SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
JWT_SIGNING_PRIVATE_KEY_FILE = {folder}/signing.pem
[repository]
DEFAULT_BRANCH = main
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = warn
"""


@dataclass
class User:
    """An account, with a token that may do all that the account may."""

    server: "Gitea"
    name: str
    password: str = PASSWORD
    token: str = ""

    @property
    def email(self):
        return f"{self.name}@example.com"

    def api(self, method, path, **body):
        """Call /api/v1 + `path` as this user, and return the JSON reply. An error status fails the test."""
        reply = self.server.client.request(
            method, f"/api/v1{path}", json=body or None, auth=(self.name, self.token or self.password)
        )
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def repository(self, name="project", private=True, empty=False):
        """A new repository. Unless `empty`, its branch main has one commit, with a README.md."""
        made = self.api("POST", "/user/repos", name=_unique(name), private=private, auto_init=not empty)
        return Repository(self, made["name"], made["clone_url"])

    def oauth_application(self, *redirect_uris):
        """The client id and secret of a new OpenID Connect client."""
        made = self.api(
            "POST",
            "/user/applications/oauth2",
            name=_unique("application"),
            redirect_uris=redirect_uris,
            confidential_client=True,
            skip_secondary_authorization=True,
        )
        return made["client_id"], made["client_secret"]


@dataclass
class Repository:
    owner: User
    name: str
    url: str

    def api(self, method, path="", **body):
        """Call the API below /repos/OWNER/NAME, as the owner."""
        return self.owner.api(method, f"/repos/{self.owner.name}/{self.name}{path}", **body)

    def url_for(self, user):
        """The URL with a user's name and token in it, for a test's own git."""
        return self.url.replace("://", f"://{user.name}:{user.token}@")

    def admit(self, user, permission="write"):
        self.api("PUT", f"/collaborators/{user.name}", permission=permission)

    def protect(self, branch="main", **rules):
        """Let nobody push to the branch. `rules` are further fields of Gitea's branch protection."""
        self.api("POST", "/branch_protections", rule_name=branch, **rules)

    def unprotect(self, branch="main"):
        self.api("DELETE", f"/branch_protections/{branch}")


class Gitea(Server):
    """`url` is also the OpenID Connect issuer. `admin` may do anything."""

    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.

    def __init__(self):
        found = INSTALLED if INSTALLED.exists() else shutil.which("gitea")
        self.program = Path(found or unavailable("Gitea is not installed: run scripts/install-gitea"))
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        (self.folder / "app.ini").write_text(
            SETTINGS.format(folder=self.folder, port=self.port, url=self.url)
        )
        (self.folder / "signing.pem").write_bytes(_signing_key())
        # A checkout may lie in a home folder that the other account cannot enter.
        self.program = shutil.copy(self.program, self.folder) if self.user else self.program
        for path in (self.folder, *self.folder.iterdir()) if self.user else ():
            shutil.chown(path, self.user)
        self.admin = User(self, "administrator")
        self._run("migrate")
        details = ["--username", self.admin.name, "--password", PASSWORD, "--email", self.admin.email]
        self._run("admin", "user", "create", "--admin", *details)

    def _command(self, *arguments):
        cleared = ["env", "-i", f"HOME={self.folder}", f"PATH={os.defpath}:/usr/local/bin"]
        return [*cleared, self.program, "--config", self.folder / "app.ini", *arguments]

    def _run(self, *arguments):
        done = subprocess.run(self._command(*arguments), cwd=self.folder, user=self.user, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()

    def command(self):
        return self._command("web")

    def answers(self):
        try:
            return self.client.get("/api/healthz").is_success
        except httpx.TransportError:
            return False

    def new_user(self, name="user"):
        user = User(self, _unique(name))
        details = {"username": user.name, "email": user.email, "password": user.password}
        self.admin.api("POST", "/admin/users", **details, must_change_password=False)
        user.token = user.api("POST", f"/users/{user.name}/tokens", name="tests", scopes=["all"])["sha1"]
        return user


def _unique(name):
    return f"{name}-{secrets.token_hex(3)}"


def _signing_key():
    """Gitea would spend seconds on making a longer one."""
    return rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


@cache
def gitea():
    return Gitea().start()
