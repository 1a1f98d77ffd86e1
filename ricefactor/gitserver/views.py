"""The three requests of git's smart HTTP protocol."""

import gzip
import os
import re
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.views.decorators.http import require_GET, require_POST

from executor.code import ExecutorError
from executor.code.git import git, git_command, git_environment
from ricefactor.accounts.models import User
from ricefactor.approvals.models import FINAL, Status
from ricefactor.artifacts.merges import SQUASHED
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.schemas import error_of
from ricefactor.audit.actions import recording_refusals
from ricefactor.checks.flags import UNEXAMINED
from ricefactor.gitserver import packets, pushes
from ricefactor.gitserver.access import for_git
from ricefactor.gitserver.offers import offer_proposals, proposals_named_in
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Invalid, Refusal, RequestTooLarge
from ricefactor.lib.home import site_url
from ricefactor.repos.clones import repeat_if_clone_is_lost
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.web.bodies import LARGE_BYTES

_SERVICES = ("git-upload-pack", "git-receive-pack")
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
    env = _protocol(request) if service == "git-upload-pack" else {}

    def list_refs() -> bytes:
        offer_proposals(repository)
        command = (service.removeprefix("git-"), "--stateless-rpc", "--advertise-refs", ".")
        return git(repository.root, *_OPTIONS, *command, env=env)

    listing = repeat_if_clone_is_lost(repository, list_refs)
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
    may_be_old = lacking or (settings.REDIS_URL and b"command=ls-refs" in asked)
    if may_be_old:
        fetch_if_possible(repository)
    if (named := proposals_named_in(asked)) or may_be_old:
        repeat_if_clone_is_lost(repository, partial(offer_proposals, repository, named))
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

        def propose() -> tuple[Artifact, str]:
            offer_proposals(repository)  # Git leaves out what the refs showed, which a new clone may lack.
            return pushes.propose(user, repository, push, body)

        try:
            with recording_refusals("artifact.push", user, repository=repository):
                artifact, remark = repeat_if_clone_is_lost(repository, propose)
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
    if flags := [flag for flag in artifact.revision.flags if flag != UNEXAMINED]:
        lines.append(f"It is flagged for its reviewers: {', '.join(flags)}. Its page says why.")
    lines += [error.message] if error else []
    lines.append(f"To revise it, push again with: -o revises={artifact.pk}")
    return packets.answer(push, "\n".join(lines), proposal=f"refs/proposals/{artifact.pk}")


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
