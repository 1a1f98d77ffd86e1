"""Turning pushed commits into one proposal. They are unpacked into a temporary repository."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from django.db.models import Q

from executor import processes
from executor.code.git import git, git_command, git_environment, git_text, hash_name
from executor.repositories import Remote, published_tips, scratch_folder
from ricefactor.accounts.models import User
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts import actions
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.gitserver.commits import Commit, Span, extend_description, new_commits, submission_for
from ricefactor.gitserver.fixes import why_it_needs_a_fix
from ricefactor.gitserver.packets import Push
from ricefactor.lib.errors import Forbidden, Invalid, Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible

_UNPACK_SECONDS = 120
_PREFIX = "refs/for/"
_HOW = "Propose with: git push URL HEAD:refs/for/BRANCH"


def propose(actor: User, repository: Repository, push: Push, body: IO[bytes]) -> tuple[Artifact, str]:
    """Create or revise a proposal from a push. Returns it, and a remark for the pusher if there is one.

    Pushing the same commit again returns the same proposal.
    """
    branch, commit, options = _read_request(push)
    revised = actions.find_artifact(actor, options["revises"]) if "revises" in options else None
    if revised and revised.repository_id != repository.pk:
        raise Invalid("INVALID_REQUEST", f"revises: “{revised}” is a proposal for another repository.")
    remote = repository.remote()
    fetch_if_possible(repository)
    tip = remote.position(branch).commit
    with _unpacked(remote, push, body) as incoming:
        commits = new_commits(incoming, commit, tip, branch)
        known = _proposed_among(repository, branch, commits, revised)
        if commit in known:
            if revised is None:
                return known[commit].artifact, ""
            raise Refusal(
                "ALREADY_PROPOSED", f"That commit is already the proposal “{known[commit].artifact}”."
            )
        if (
            revised
            and commit in (revised.revision.pushed, revised.revision.head)
            and revised.status in REVIEWABLE
        ):
            if options.keys() & {"title", "description"}:
                actions.describe(actor, revised, options.get("title"), options.get("description"))
            return revised, ""
        below, remark = next((each.id for each in commits if each.id in known), None), ""
        may_be_a_fix = revised is None and "stack" not in options
        if below and may_be_a_fix and (why := why_it_needs_a_fix(actor, known[below].artifact)):
            revised = known[below].artifact
            remark = f"This push revises your proposal, which {why}. To stack on one like it, use: -o stack"
            words = extend_description(
                revised.description, new_commits(incoming, commit, below, branch, tip)[::-1]
            )
            options = {"title": revised.title, "description": words} | options
            known = _proposed_among(repository, branch, commits, revised)
            below = next((each.id for each in commits if each.id in known), None)
        base = git_text(incoming, "merge-base", tip, commit)
        if below and (base == git_text(incoming, "merge-base", tip, below)):
            base, commits = below, new_commits(incoming, commit, below, branch, tip)
        sent, title = submission_for(
            repository, incoming, Span(branch, tip, base, commit), commits, published_tips(remote.root)
        )
    sent = replace(
        sent,
        description=options.get("description", sent.description),
        model_name=options.get("model", ""),
        origin={**sent.origin, "stacked_on": known.get(base)},
    )
    if revised is None:
        return actions.submit(actor, repository, sent, options.get("title", title)), ""
    actions.revise(actor, revised, sent, options.get("title", title))
    return revised, remark


def _read_request(push: Push) -> tuple[str, str, dict[str, str]]:
    if not all(name.startswith(_PREFIX) for name in push.updates):
        raise Forbidden(f"Nobody can push to a branch or a tag through Rice Factor. {_HOW}")
    if len(push.updates) != 1:
        raise Invalid("INVALID_REQUEST", f"Push one proposal at a time. {_HOW}")
    [(name, commit)] = push.updates.items()
    if not re.fullmatch("[0-9a-f]{40,64}", commit) or not commit.strip("0"):
        raise Invalid("INVALID_REQUEST", "A push cannot delete a proposal. Withdraw it.")
    options = {key: value for key, _, value in (option.partition("=") for option in push.options)}
    if unknown := options.keys() - {"revises", "stack", "title", "description", "model"}:
        raise Invalid(
            "INVALID_REQUEST",
            f"There is no push option {min(unknown)}; use revises, stack, title, description or model.",
        )
    return name.removeprefix(_PREFIX), commit, options


@contextmanager
def _unpacked(remote: Remote, push: Push, body: IO[bytes]) -> Iterator[Path]:
    """Yield a temporary repository with our clone's objects and the pushed ones, checked by git."""
    with scratch_folder(remote.root.parent / "scratch") as incoming:
        git(incoming, "init", "--quiet", "--bare", "--template=", f"--object-format={hash_name(remote.root)}")
        (incoming / "objects/info/alternates").write_text(f"{remote.root / 'objects'}\n")
        settings = (
            "receive.fsckObjects=true",
            "receive.advertisePushOptions=true",
            "receive.autogc=false",
            "receive.shallowUpdate=true",
            "receive.unpackLimit=1",
        )
        options = [word for setting in settings for word in ("-c", setting)]
        body.seek(0)
        result = processes.run(
            git_command(incoming, *options, "receive-pack", "--stateless-rpc", "."),
            env=git_environment({}),
            stdin=body.read(),
            timeout=_UNPACK_SECONDS,
            memory_mb=1024,
        )
        if not (result.ok and git(incoming, "for-each-ref")):
            said = " ".join(re.findall(r"(?:error: |fatal: |ng refs/)[ -~]+", result.output))
            raise Invalid(
                "INVALID_PUSH", f"Git could not take the pushed objects ({result.ending}). {said[:1000]}"
            )
        (incoming / "shallow").unlink(missing_ok=True)  # The clone has the history that the pusher lacks.
        yield incoming


def _proposed_among(
    repository: Repository, branch: str, commits: list[Commit], revised: Artifact | None
) -> dict[str, Revision]:
    """Find the commits that are open or landed proposals, except `revised` and those stacked on it."""
    ids = [commit.id for commit in commits]
    alive = Q(artifact__status__in=(*REVIEWABLE, Status.STALE, Status.APPLIED), artifact__rewound_at=None)
    rows = Revision.objects.filter(
        Q(pushed__in=ids) | Q(head__in=ids), alive, artifact__repository=repository, artifact__branch=branch
    )
    known: dict[str, Revision] = {}
    for revision in rows.exclude(head="").order_by("pk"):
        if revision.artifact.is_followed:  # The forge lands that one, so nothing revises it or stacks on it.
            continue
        below: Artifact | None = revision.artifact
        while below and below != revised:
            below = below.parent
        if below is None:
            known |= {revision.pushed: revision, revision.head: revision}
    return known
