"""The three requests of git's smart HTTP protocol."""

import gzip
import os
import re
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.views.decorators.http import require_GET, require_POST

from executor.code import ConflictError, ExecutorError
from executor.code.git import git, git_command, git_environment, git_text
from ricefactor.accounts.models import User
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.commits import commit_of
from ricefactor.artifacts.merges import SQUASHED
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.artifacts.schemas import error_of
from ricefactor.audit.actions import recording_refusals
from ricefactor.gitserver import packets, pushes
from ricefactor.gitserver.access import for_git
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Invalid, Refusal, RequestTooLarge
from ricefactor.lib.home import site_url
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.web.bodies import LARGE_BYTES

_SERVICES = ("git-upload-pack", "git-receive-pack")
# Open proposals can always be fetched, and closed ones while they are among this many of the newest.
_OFFERED = 1000
_OPTIONS = (
    "-c",
    "receive.advertisePushOptions=true",
    "-c",
    "receive.advertiseAtomic=false",
    "-c",
    "uploadpack.allowFilter=true",
)


@for_git
@require_GET
def advertise(request: HttpRequest, user: User, repository: Repository) -> HttpResponseBase:
    """List the refs: the remote's current branches, and the proposals."""
    service = request.GET.get("service", "")
    if service not in _SERVICES:
        raise Invalid("INVALID_REQUEST", "Use git itself, version 2 or later.")
    fetch_if_possible(repository)
    _offer_proposals(repository)
    env = _protocol(request) if service == "git-upload-pack" else {}
    listing = git(
        repository.root,
        *_OPTIONS,
        service.removeprefix("git-"),
        "--stateless-rpc",
        "--advertise-refs",
        ".",
        env=env,
    )
    heading = (
        b""
        if "version=2" in env.get("GIT_PROTOCOL", "")
        else packets.packet(f"# service={service}\n".encode()) + packets.FLUSH
    )
    return HttpResponse(heading + listing, f"application/x-{service}-advertisement")


@for_git
@require_POST
def upload(request: HttpRequest, user: User, repository: Repository) -> HttpResponseBase:
    """Send the objects that a clone or a fetch asks for."""
    with _body(request) as body:
        asked = body.read()
    wanted = re.findall(rb"want ([0-9a-f]{40,64})", asked)
    remote = repository.remote()
    # With several servers, the refs may have been listed by another one, whose clone is newer than ours.
    lacking = not remote.is_cloned or (wanted and not remote.has(wanted[0].decode()))
    if lacking or (settings.REDIS_URL and b"command=ls-refs" in asked):
        fetch_if_possible(repository)
        _offer_proposals(repository)
    release_connection()
    return StreamingHttpResponse(
        _pack(repository.root, asked, _protocol(request)), "application/x-git-upload-pack-result"
    )


@for_git
@require_POST
def receive(request: HttpRequest, user: User, repository: Repository) -> HttpResponseBase:
    """Turn a push into a proposal, or refuse it. No branch moves."""
    with _body(request) as body:
        push = packets.read_push(body)
        if not push.updates:  # Before a large push, git sends an empty one to test its credentials.
            return HttpResponse(b"", "application/x-git-receive-pack-result")
        try:
            with recording_refusals("artifact.push", user, repository=repository):
                artifact, remark = pushes.propose(user, repository, push, body)
            reply = _report(push, artifact, remark)
        except (Refusal, ExecutorError) as error:
            reply = packets.answer(push, str(error), refusal=error.code)
    return HttpResponse(reply, "application/x-git-receive-pack-result")


def _report(push: packets.Push, artifact: Artifact, remark: str) -> bytes:
    artifact.refresh_from_db()
    url, error = site_url(artifact.get_absolute_url()), error_of(artifact)
    if error and artifact.status == Status.INVALID:
        return packets.answer(push, f"{error.message}\n  {url}", refusal=error.code)
    lines = [
        *filter(None, [remark]),
        f"Revision {artifact.revision.number} of “{artifact}” is {artifact.get_status_display().lower()}:",
        f"  {url}",
    ]
    lines += (
        [f"It is stacked on “{artifact.parent}”."]
        if artifact.parent and artifact.parent.status not in FINAL
        else []
    )
    lines += [f"It touches the same files as “{other}”." for other in artifact.overlaps()[:5]]
    lines += [note for note in artifact.revision.notes if note.startswith(SQUASHED)]
    if flags := artifact.revision.flags:
        lines.append(f"It is flagged for its reviewers: {', '.join(flags)}. Its page says why.")
    lines += [error.message] if error else []
    lines.append(f"To revise it, push again with: -o revises={artifact.pk}")
    return packets.answer(push, "\n".join(lines), proposal=f"refs/proposals/{artifact.pk}")


def _offer_proposals(repository: Repository) -> None:
    """Create a ref in our clone for each proposal's newest revision, and point HEAD at the default branch."""
    remote = repository.remote()
    listed = git_text(remote.root, "for-each-ref", "--format=%(refname) %(objectname)", "refs/proposals")
    have = dict(line.split(" ") for line in listed.splitlines())
    changes = Artifact.objects.filter(repository=repository).exclude(current__head="")
    newest = changes.order_by("-created_at").values("pk")[:_OFFERED]
    rows = changes.filter(Q(pk__in=newest) | ~Q(status__in=FINAL)).values_list(
        "pk", "current", "current__head"
    )
    commands = []
    for pk, revision, head in rows:
        if have.get(f"refs/proposals/{pk}") != head:
            with suppress(ConflictError):
                commands.append(
                    f"update refs/proposals/{pk} {commit_of(remote, Revision.objects.get(pk=revision))}\n"
                )
    with remote.exclusively():
        git(remote.root, "symbolic-ref", "HEAD", f"refs/heads/{repository.branch}")
        git(remote.root, "update-ref", "--stdin", input="".join(commands).encode())


def _protocol(request: HttpRequest) -> dict[str, str]:
    return {"GIT_PROTOCOL": "version=2"} if "version=2" in request.headers.get("Git-Protocol", "") else {}


@contextmanager
def _body(request: HttpRequest) -> Iterator[IO[bytes]]:
    """Yield the request's body, decompressed if needed. The limit on a request's size applies after that."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    stream: Any = request
    if request.headers.get("Content-Encoding") == "gzip":
        stream = gzip.GzipFile(fileobj=stream)
    with tempfile.SpooledTemporaryFile(LARGE_BYTES) as body:
        try:
            while body.tell() <= limit and (chunk := stream.read(LARGE_BYTES)):
                body.write(chunk)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise Invalid("INVALID_REQUEST", "The request is not valid gzip.") from None
        if body.tell() > limit:
            raise RequestTooLarge(limit)
        body.seek(0)
        yield body


def _pack(root: Path, asked: bytes, env: dict[str, str]) -> Iterator[bytes]:
    command = git_command(root, *_OPTIONS, "upload-pack", "--stateless-rpc", ".")
    with tempfile.TemporaryFile() as given:
        given.write(asked)
        given.seek(0)
        with subprocess.Popen(
            command, stdin=given, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=git_environment(env)
        ) as process:
            assert process.stdout is not None
            while chunk := os.read(process.stdout.fileno(), LARGE_BYTES):
                yield chunk
