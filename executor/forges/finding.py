"""Working out which forge holds a repository, and where its API is."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from executor.code.errors import GitApplyError
from executor.code.git import git_text
from executor.forges.base import Forge
from executor.forges.client import Client
from executor.forges.errors import ForgeError, ForgeForbidden
from executor.forges.gitea import Gitea
from executor.forges.github import GitHub
from executor.forges.gitlab import GitLab
from executor.repositories import Credentials

#: Hosts that serve git over SSH for a forge whose web address is another.
_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "www.github.com": "github.com",
}
_KNOWN = {"github.com": "github", "gitlab.com": "gitlab", "gitea.com": "gitea", "codeberg.org": "gitea"}


def find_forge(url: str, credentials: Credentials, *, kind: str = "", address: str = "") -> Forge:
    """Return the forge of the repository at `url`. Without `kind` or `address`, they are worked out."""
    try:
        site, project = _site_and_project(url, address)
    except ValueError as error:
        raise ForgeError(f"The forge's address cannot be worked out: {error}.") from None
    token = credentials.password or credentials.username or _token_from_git(site)
    kind = kind or _kind_of(site, token)
    if kind == "gitlab":
        return GitLab(site, project, token)
    # What comes before the owner is the folder in which the forge is served.
    *folder, owner, name = ["", *project.split("/")]
    if not address and kind == "gitea":
        site += "/".join(folder)
    return (Gitea if kind == "gitea" else GitHub)(site, f"{owner}/{name}".lstrip("/"), token)


def issues_url(url: str, *, kind: str = "", address: str = "") -> str:
    """Return the web address under which a repository's issues are, or "". The forge is not asked."""
    try:
        site, project = _site_and_project(url, address)
        host = urlsplit(site).hostname or ""
    except (ValueError, ForgeError):
        return ""
    if kind == "gitlab" or (not kind and "gitlab" in host):
        return f"{site}/{quote(project)}/-/issues"
    if address and kind:
        project = "/".join(project.split("/")[-2:])
    return f"{site}/{quote(project)}/issues"


def _site_and_project(url: str, address: str) -> tuple[str, str]:
    parts = urlsplit(url if "://" in url or url.startswith("/") else "ssh://" + url.replace(":", "/", 1))
    if not address and not parts.hostname:
        raise ForgeError(f"{url} is on no forge. Set the policy's forge_url, or its landing to push.")
    if parts.hostname in _SSH_HOSTS:
        own = f"https://{_SSH_HOSTS[parts.hostname]}"
    elif parts.scheme in ("http", "https"):
        own = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    else:
        own = f"https://{parts.hostname}"
    site = (address or own).rstrip("/")
    path = parts.path.removeprefix(urlsplit(site).path + "/")
    return site, unquote(path).strip("/").removesuffix(".git")


@cache
def _kind_of(site: str, token: str) -> str:
    host = urlsplit(site).hostname or ""
    if known := "github" if host.endswith(".ghe.com") else _KNOWN.get(host):
        return known
    client, is_refused = Client(site, token), False
    for kind, path in {
        "gitea": "/api/v1/version",
        "gitlab": "/api/v4/version",
        "github": "/api/v3/meta",
    }.items():
        # A forge sends a path that it does not know to its sign-in page, which may be on another host.
        with suppress(ForgeError):
            reply = client.attempt("GET", path)
            if "json" in reply.headers.get("content-type", ""):
                if reply.status in (200, 403):
                    return kind
                is_refused |= reply.status == 401
    if is_refused:
        raise ForgeForbidden(f"{site} answered 401: it does not accept the token.", status=401)
    raise ForgeError(
        f"{site} does not answer as GitHub, GitLab or Gitea. Check the token, or set the policy's forge."
    )


def _token_from_git(site: str) -> str:
    """Return what the server's own credential helper has for the forge."""
    with suppress(GitApplyError):
        answer = git_text(Path("/"), "credential", "fill", input=f"url={site}\n\n".encode())
        if found := re.search("(?m)^password=(.+)$", answer):
            return found[1]
    raise ForgeForbidden(
        f"Working with pull requests takes a token for {site}. Add one to the repository's credentials."
    )
