"""Turning pushed commits into one proposal. They are unpacked into a temporary repository."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from django.db.models import Q

from executor import processes
from executor.code import GitApplyError, is_trailer, join_message, limits, split_trailers
from executor.code.git import git, git_command, git_environment, git_text, hash_name
from executor.repositories import Remote, ancestry_of, change_between, published_tips, scratch_folder
from executor.secret_scan import mask
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals.comments import MAX_REMARK
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts import actions
from ricefactor.artifacts.merges import squash_notes
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.checks import secrets
from ricefactor.gitserver import rewinds
from ricefactor.gitserver.fixes import why_it_needs_a_fix
from ricefactor.gitserver.packets import Push
from ricefactor.lib.errors import Forbidden, Invalid, Refusal
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible

MAX_COMMITS = 250
_UNPACK_SECONDS = 120
_PREFIX = "refs/for/"
_HOW = "Propose with: git push URL HEAD:refs/for/BRANCH"


@dataclass(frozen=True)
class _Commit:
    id: str
    author: str
    message: str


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
        commits = _new_commits(incoming, commit, tip, branch)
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
            words = _description(
                revised.description, _new_commits(incoming, commit, below, branch, tip)[::-1]
            )
            options = {"title": revised.title, "description": words} | options
            known = _proposed_among(repository, branch, commits, revised)
            below = next((each.id for each in commits if each.id in known), None)
        base = git_text(incoming, "merge-base", tip, commit)
        if below and (base == git_text(incoming, "merge-base", tip, below)):
            base, commits = below, _new_commits(incoming, commit, below, branch, tip)
        removed = rewinds.removed_among(repository, branch, {each.id: each.message for each in commits})
        ancestry = ancestry_of(incoming, commit, [tip, base], published_tips(remote.root))
        # Merged commits keep their own words and authors, and an update from the branch says nothing new.
        commits = [each for each in commits if each.id not in ancestry.kept | ancestry.updates] or commits
        flags, notes = secrets.in_words(
            **{f"message of commit {each.id[:12]}": f"{each.author}\n{each.message}" for each in commits}
        )
        origin = {
            "base": base,
            "stacked_on": known.get(base),
            "pushed": commit,
            # Others can fetch this commit, so one that holds a secret is not kept but rebuilt.
            "commit_object": None if flags else git(incoming, "cat-file", "commit", commit),
            "merge_parents": ancestry.parents,
            "commit_authors": list(dict.fromkeys(each.author for each in commits)),
        }
        change = change_between(incoming, base, commit)
        if removed:
            later = git_text(incoming, "rev-list", commit, "--not", tip, *removed).split()
            commits = [each for each in commits if each.id in later]
    if not (change.files or ancestry.parents):
        raise Refusal("NO_CHANGES", f"These commits leave every file as it is on {branch}.")
    if brought_back := rewinds.notes_on(removed.values(), change.paths):
        flags, notes = [*flags, rewinds.FLAG], [*notes, *brought_back]
    if commits:
        title, description = _title_and_description(commits[::-1])
    else:
        title, description = f"Bring back: {next(iter(removed.values()))}", ""
    sent = actions.Submission(
        change=change,
        description=options.get("description", description),
        branch=branch,
        notes=[*notes, *squash_notes(ancestry, branch)],
        flags=list(dict.fromkeys(flags)),
        origin=origin,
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
    if unknown := options.keys() - {"revises", "stack", "title", "description"}:
        raise Invalid(
            "INVALID_REQUEST",
            f"There is no push option {min(unknown)}; there are revises, stack, title and description.",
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


def _new_commits(incoming: Path, commit: str, known: str, branch: str, *others: str) -> list[_Commit]:
    """Return the ancestors of `commit` that `known` and `others` do not have, newest first."""
    if git_text(incoming, "cat-file", "-t", commit) != "commit":
        raise Invalid("INVALID_PUSH", "Push a commit, not a tag.")
    try:
        git(incoming, "merge-base", known, commit)
    except GitApplyError:
        raise Invalid("UNRELATED_HISTORY", f"These commits share no history with {branch}.") from None
    listing = (
        "log",
        "-z",
        "--topo-order",
        "--no-show-signature",
        "--encoding=UTF-8",
        f"--max-count={MAX_COMMITS + 1}",
    )
    entries = git(incoming, *listing, "--format=%H%n%an <%ae>%n%B", commit, "--not", known, *others).split(
        b"\0"
    )[:-1]
    limits.enforce(len(entries), MAX_COMMITS, "commits in one push")
    if not entries:
        raise Refusal("NO_CHANGES", f"{branch} already has these commits.")
    fields = (storable(entry.decode(errors="replace")).split("\n", 2) for entry in entries)
    return [_Commit(name, mask(author), mask(message)) for name, author, message in fields]


def _proposed_among(
    repository: Repository, branch: str, commits: list[_Commit], revised: Artifact | None
) -> dict[str, Revision]:
    """Find the commits that are open or landed proposals, except `revised` and those stacked on it."""
    ids = [commit.id for commit in commits]
    alive = Q(artifact__status__in=(*REVIEWABLE, Status.STALE, Status.APPLIED), artifact__rewound_at=None)
    rows = Revision.objects.filter(
        Q(pushed__in=ids) | Q(head__in=ids), alive, artifact__repository=repository, artifact__branch=branch
    )
    known: dict[str, Revision] = {}
    for revision in rows.exclude(head="").order_by("pk"):
        below: Artifact | None = revision.artifact
        while below and below != revised:
            below = below.parent
        if below is None:
            known |= {revision.pushed: revision, revision.head: revision}
    return known


def _title_and_description(commits: list[_Commit]) -> tuple[str, str]:
    """Return the first commit's subject as the title, and the rest of the messages as the description."""
    subject, _, rest = commits[0].message.strip().partition("\n")
    return subject, _description(rest, commits[1:])


def _description(start: str, commits: list[_Commit]) -> str:
    """Add the commits' messages to a text. All trailers go last, since git reads them only there."""
    text, trailers = split_trailers(start)
    texts = [text.strip()]
    for commit in commits:
        subject, _, body = commit.message.strip().partition("\n")
        text, own = split_trailers(body)
        # Without the bullet, a subject such as "fix: a typo" would pass for a trailer.
        texts.append(f"{'* ' if is_trailer(subject) else ''}{subject}\n{text}".strip())
        trailers += own
    room = max(1, MAX_REMARK - len(join_message([], trailers)) - 2)
    return storable(join_message([storable(join_message(texts, []), room)], trailers), MAX_REMARK)
