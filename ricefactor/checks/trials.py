"""The scratch copy in which a check or a walkthrough runs a change's code."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from django.conf import settings

from executor.checks import Project, Workspace, open_workspace
from executor.code import Change
from executor.code.git import Position
from executor.sandbox import probe
from executor.text import lines_of
from ricefactor.approvals.models import Status
from ricefactor.artifacts.commits import Stacks, merge
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record
from ricefactor.audit.models import AuditEntry
from ricefactor.checks.models import (
    NEEDS_CONSENT,
    NO_SANDBOX,
    Check,
    Consent,
    Environment,
    Trial,
    store_path,
)
from ricefactor.checks.project_files import follow
from ricefactor.checks.results import consents_of, manifests_were_allowed
from ricefactor.checks.secrets import values_in
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Refusal
from ricefactor.repos.large_files import large_files_of
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import fetch_if_possible
from ricefactor.runs.log import RunLog


@dataclass(frozen=True)
class Subject:
    """What is tried: a change on a working tree as it stands, or on a remote's commit."""

    repository: Repository
    #: With none, an admin is trying the branch itself.
    artifacts: Sequence[Artifact] = ()
    change: Change | None = None
    #: For a remote: the commit, and git's tree once the change is made to it.
    at: Position | None = None
    tree: str = ""
    #: For a stacked proposal: the commit to set up on, if `at` holds proposals that may not have the network.
    setup_commit: str = ""
    #: An approved change may have the network, so it gets its own set-up if it needs one.
    is_approved: bool = False
    #: The settings to use in place of the branch's, to try a proposed project file.
    proposed: Environment | None = None

    @property
    def branch(self) -> str:
        """The branch whose project file holds. It is empty for a folder."""
        return self.at.branch if self.at else ""

    @property
    def is_untrusted(self) -> bool:
        """Whether it holds a stranger's code that no person has vouched for or approved."""
        return not self.is_approved and any(each.revision.is_untrusted for each in self.artifacts)

    @cached_property
    def environment(self) -> Environment:
        """How its code is run. It is read once, so that all runs of one subject agree."""
        return self.proposed or Environment.of(self.repository, self.branch)

    @classmethod
    def of_branch(cls, repository: Repository, branch: str = "") -> "Subject":
        """A branch as it is now, with no change."""
        fetch_if_possible(repository)
        follow(repository, branch)
        tip = repository.tip(branch)
        return cls(repository, at=Position(branch or repository.branch, tip) if tip else None)

    @classmethod
    def of(cls, artifact: Artifact) -> "Subject":
        """A proposal on its branch as that is now."""
        if (tip := cls.of_branch(artifact.repo, artifact.branch).at) is None:
            return cls(artifact.repo, [artifact], artifact.revision.change)
        remote = artifact.repo.remote()
        at = Position(artifact.branch, Stacks(remote, tip.commit).base(artifact))
        merged = merge(remote, artifact, at.commit)
        setup_commit = "" if _may_set_up(artifact.parent) else tip.commit
        return cls(artifact.repo, [artifact], merged.change, at, merged.tree, setup_commit)


def _may_set_up(parent: Artifact | None) -> bool:
    """Whether a proposal and all below it have landed, are approved, or were allowed their own set-up."""
    if parent is None or parent.status == Status.APPLIED:
        return True
    allowed = parent.status == Status.APPROVED or Consent.Kind.SETUP in consents_of(parent)
    return allowed and _may_set_up(parent.parent)


def project_of(environment: Environment, at: Position | None, *, allow_unsandboxed: bool) -> Project:
    """A repository as the engine runs its code: a remote at that commit, or a working tree as it stands."""
    repository = environment.repository
    remote = (repository.codebase(), at) if at and repository.is_remote else None
    return Project(
        repository.root,
        store_path(),
        environment.setup,
        hidden=(Path(settings.RICEFACTOR_HOME),),
        memory_mb=environment.memory_mb,
        allow_unsandboxed=allow_unsandboxed,
        registries=lines_of(environment.registries),
        checkout=settings.RICEFACTOR_PROVEN_CHECKOUT,
        remote=remote,
        tools=environment.tools,
        services=environment.services,
        env=environment.env,
        serve_timeout=environment.serve_timeout,
        trusted_commands=environment.trusted_commands(),
        large_files=large_files_of(repository, remote[1].branch) if remote else None,
    )


@contextmanager
def workspace(subject: Subject, log: RunLog, change: Change | None, *checks: Check) -> Iterator[Workspace]:
    """A scratch copy with the subject's change, a part of it, or none. Refuses where it may not run."""
    sandbox = probe()
    environment, consents = subject.environment, [consents_of(each) for each in subject.artifacts]
    # With no proposal there is only the branch's own code, which an admin asked to run.
    allowed = environment.allow_unsandboxed or all(Consent.Kind.UNSANDBOXED in given for given in consents)
    if not sandbox.available:
        if allowed and subject.is_untrusted and not all(consents):
            raise Refusal(NEEDS_CONSENT, "Not run: there is no sandbox, and nobody has vouched for its code.")
        if not allowed:
            choice = "Or read the change, and let it run without a sandbox on its review page."
            raise Refusal(
                NO_SANDBOX, f"Not run: there is no sandbox. {sandbox.reason} {sandbox.hint} {choice}"
            )
        log("Running without a sandbox, as a person has allowed.", "WARN")
    project = project_of(environment, subject.at, allow_unsandboxed=allowed)
    if subject.is_approved or subject.is_untrusted:  # Its set-up may have the whole network, or none of it.
        project = replace(project, registries=())
    whole = change is not None and change is subject.change
    release_connection()
    if subject.change:
        log.masker.learn(values_in(subject.change))
    opened = partial(
        open_workspace,
        replace(project, setup_commit=subject.setup_commit),
        change,
        log=log,
        cancelled=log.cancelled.is_set,
        set_up_change=whole and any(Consent.Kind.SETUP in given for given in consents),
        set_up_inputs=whole
        and bool(environment.setup)
        and any(map(manifests_were_allowed, subject.artifacts)),
        reports=[path for check in checks for path in (check.junit, check.coverage) if path],
    )
    with ExitStack() as stack:
        space = stack.enter_context(opened())
        if whole and subject.is_approved and space.outdated:
            stack.close()
            space = stack.enter_context(opened(set_up_change=True))
        yield replace(space, tree=subject.tree) if whole and subject.tree else space


def audit(result: Trial, summary: str, **details: Any) -> None:
    """Write the audit entry for a result that has passed or failed."""
    record(
        f"check.{result.status}",
        None,
        f"{summary}: {result.artifact}",
        subject=result.artifact,
        status=AuditEntry.Status.SUCCESS if result.status == "passed" else AuditEntry.Status.FAILURE,
        check=result.label,
        digest=result.digest,
        tree=result.tree,
        sandboxed=result.sandboxed,
        **details,
    )
