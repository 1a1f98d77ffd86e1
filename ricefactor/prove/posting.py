"""Keeps a pull request's comment and proof status up to date from a CI job.

A job stores nothing, so the comment itself says which job wrote it last. Each job claims the comment when it
starts, and posts its verdict only if no later job has claimed it since.
"""

import re
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from executor.code import ExecutorError
from executor.forges import (
    PROOF_STATUS,
    CommitStatus,
    Forge,
    ForgeComment,
    ForgeForbidden,
    ForgeNotFound,
    ForgeUnavailable,
    find_forge,
)
from executor.repositories import Credentials
from ricefactor.checks.finding import Finding, Item, Section
from ricefactor.checks.summary import Summary, as_markdown
from ricefactor.forges.comment import PROOF_COMMENT, comment_body
from ricefactor.forges.posting import with_marker
from ricefactor.forges.statuses import proof_status, status
from ricefactor.forges.text import marker, marker_in
from ricefactor.prove.job import TOKEN_VARIABLE, Job

#: Seconds to wait before each further try, while the forge is unavailable.
_PAUSES = (1, 4, 10)
#: Names the job that wrote the comment last, and its commit.
_CLAIM = re.compile(r"^<!-- rice-factor job (\w+) for (\w+) -->\r?$", re.MULTILINE)
#: The id of the account under which a job of Gitea or Forgejo posts.
_GITEA_ACTIONS = "-2"
_RIGHTS = {
    "github": "The job needs `pull-requests: write` and `statuses: write`, which a fork's job never has.",
    "gitea": "The token needs write access to the repository, which a fork's job never has.",
    "gitlab": "The token needs the scope `api` and the role Developer.",
}


class JobReport:
    """What one job posts. A failure to post is only said in the log, and never changes the proof's result."""

    def __init__(self, job: Job, say: Callable[[str], None]) -> None:
        self._job, self._say = job, say
        self._id = secrets.token_hex(8)
        self._has_claimed = self._has_set_status = self._is_superseded = False
        #: The parts, "comment" and "status", that the forge does not let this token post.
        self._refused: set[str] = set()

    def start(self) -> None:
        """Replace any earlier verdict with word that the checks are running."""
        if not self._job.head:
            self._say("This job is not for a pull request, so nothing is posted.")
        elif not self._job.token:
            self._say(f"Nothing is posted, since the job has no token in {TOKEN_VARIABLE}.")
        else:
            running = Summary("running", "The checks are running", [], [])
            self._post(status(PROOF_STATUS, "pending", running.headline), self._body(running))

    def update(self, summary: Summary, notes: Sequence[str]) -> None:
        """Post the first verdict, while the job goes on with evidence that the status does not wait for."""
        if self._job.head and self._job.token:
            self._post(proof_status(summary), self._body(summary, notes))

    def finish(self, summary: Summary, notes: Sequence[str]) -> None:
        """Post the verdict."""
        self._end(proof_status(summary), self._body(summary, notes))

    def fail(self, reason: str) -> None:
        """Post why there is no verdict."""
        cause, _, details = reason.partition("\n")
        sections = [Section("Details", [Item(cause, details)])] if details.strip() else []
        summary = Summary("not_run", "Nothing could be tried", [Finding("failed", "Cause", cause)], sections)
        self._end(status(PROOF_STATUS, "failure", f"Not checked: {cause}"), self._body(summary))

    def _body(self, summary: Summary, notes: Sequence[str] = ()) -> str:
        if not self._job.head:
            return self._without_token(as_markdown(summary, notes))
        body = comment_body(summary, self._job.head, self._job.page, link="CI job", notes=notes)
        return self._without_token(body)

    def _end(self, result: CommitStatus, body: str) -> None:
        if self._job.summary:
            try:
                with self._job.summary.open("a", encoding="utf-8") as file:
                    file.write(f"\n{body}\n")
                self._say("The proof is in the job's summary.")
            except OSError as error:
                self._say(f"The job's summary could not be written: {error}")
        if self._job.head and self._job.token:
            self._post(result, body)

    def _post(self, result: CommitStatus, body: str) -> None:
        """Post the comment and the status. They take different rights, so either may go without the other."""
        if number := self._job.number:
            self._attempt("comment", lambda: self._put_comment(number, body))
        if not self._is_superseded:
            self._attempt("status", lambda: self._put_status(result))

    def _put_comment(self, number: int, body: str) -> None:
        job = self._job
        found = next(filter(self._is_our_comment, self._forge.comments(number)), None)
        claimant, head = [("", ""), *_CLAIM.findall(found.body if found else "")][-1]
        if self._has_claimed and head == job.head and claimant != self._id:
            self._is_superseded = True
            self._say("A later job has started on the same commit, so this one posts nothing more.")
            return
        pull = self._forge.get(number)
        if (pull.head, pull.target) != (job.head, job.target):
            self._say("The pull request has changed since this job was queued, so its comment is left alone.")
            return
        text = with_marker(f"{body}\n\n<!-- rice-factor job {self._id} for {job.head} -->", PROOF_COMMENT)
        if found:
            self._forge.edit_comment(number, found.id, text)
        else:
            self._forge.comment(number, text)
        self._has_claimed = True
        self._say(f"Updated the comment on {pull.url}")

    def _put_status(self, result: CommitStatus) -> None:
        job = self._job
        if job.number and (target := self._forge.get(job.number).target) != job.target:
            if not self._has_set_status:  # An old job that is run again must not undo its successor's work.
                return
            result = status(PROOF_STATUS, "pending", f"Not checked against its new target, {target}")
        self._forge.set_status(
            job.head, replace(result, description=self._without_token(result.description), url=job.page)
        )
        self._has_set_status = True
        self._say(f"Set {PROOF_STATUS} on {job.head[:10]} to {result.state}.")

    def _is_our_comment(self, comment: ForgeComment) -> bool:
        if marker_in(comment.body) != marker(PROOF_COMMENT):
            return False
        if self._account_id:
            return comment.author.id == self._account_id
        # `is_bot` is not enough: anyone can register a name that ends in "-bot", or delete their account.
        return comment.author.login.endswith("[bot]") or comment.author.id == _GITEA_ACTIONS

    @cached_property
    def _account_id(self) -> str:
        """The id of the token's account. Empty for a job's own token, which is a bot's and may not ask."""
        with suppress(ForgeForbidden, ForgeNotFound):
            return self._forge.own_account().id
        return ""

    @cached_property
    def _forge(self) -> Forge:
        job = self._job
        return find_forge(job.url, Credentials(password=job.token), kind=job.kind, address=job.site)

    def _attempt(self, part: str, post: Callable[[], None]) -> None:
        """Post one part, and try again while the forge is unavailable."""
        for pause in () if part in self._refused else (*_PAUSES, None):
            try:
                post()
            except ExecutorError as error:
                if isinstance(error, ForgeUnavailable) and pause:
                    time.sleep(pause)
                    continue
                advice = ""
                if isinstance(error, ForgeForbidden):
                    self._refused.add(part)
                    advice = f"{_RIGHTS[self._job.kind]} "
                self._say(f"The {part} was not posted. {advice}{self._without_token(str(error))}")
            return

    def _without_token(self, text: str) -> str:
        return text.replace(self._job.token, "***") if self._job.token else text
