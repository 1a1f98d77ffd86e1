"""Proposals of every kind, what people said about them, and each repository's policy."""

import hashlib
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar, cast

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Coalesce
from django.dispatch import Signal
from django.utils import timezone

from executor import forges
from executor.code import Change
from executor.repositories import Codebase
from executor.text import lines_of
from ricefactor.accounts.models import User
from ricefactor.approvals.lines import Followed, LineFollower, LineState, Place
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository, access_filter
from ricefactor.runs.models import Run

P = TypeVar("P", bound="Proposal")
#: The dollars that the challenger may spend on one proposal, unless the policy says otherwise.
CHALLENGER_COST_USD = 5.0
#: Sent with `proposal` and `actor`, in the transaction of each `Proposal.move_to`.
status_changed = Signal()


class Status(models.TextChoices):
    """The status of a proposal."""

    PREPARING = "preparing"
    INVALID = "invalid"
    PENDING = "pending"
    CHANGES_REQUESTED = "changes_requested"
    APPROVED = "approved"
    REJECTED = "rejected"
    STALE = "stale"
    APPLIED = "applied"
    WITHDRAWN = "withdrawn"


#: The statuses in which a proposal can be approved.
REVIEWABLE = (Status.PENDING, Status.CHANGES_REQUESTED, Status.APPROVED)
FINAL = (Status.REJECTED, Status.APPLIED, Status.WITHDRAWN)
# The status that lists show. A build is "applied" as soon as it starts, so its run's status is shown.
# A change whose commit has left its branch is shown as "removed", and one that skipped its review says so.
PROGRESS = models.Case(
    models.When(artifact__rewound_at__isnull=False, then=models.Value("removed")),
    models.When(
        status=Status.APPLIED,
        artifact__pull_request__has_key="unapproved",
        then=models.Value("merged_without_approval"),
    ),
    default=Coalesce("build__run__status", "status"),
)
# The rows that only carry the calls for help of a session that needed no approval. Nobody proposed them.
ONLY_CALLS_FOR_HELP = models.Q(kind="sessionrequest", digest="")
# The proposals that lists show as applied. Builds are left out, since only a build's Diff changes files.
SHOWN_AS_APPLIED = models.Q(status=Status.APPLIED) & ~models.Q(kind="build")


def review_digest(digest: str, terms_version: int) -> str:
    """Combine the digest of a proposal's contents with the version of its terms."""
    if not (digest and terms_version):
        return digest
    return hashlib.sha256(f"{digest} {terms_version}".encode()).hexdigest()


class ProposalQuerySet(models.QuerySet[P]):
    def visible_to(self, user: User) -> Self:
        """Filter to proposals in the user's repositories, and the user's own that have no repository."""
        return self.filter(access_filter(user, owner="author"))


class Proposal(models.Model):
    """Something that may happen only after it is approved. The inbox lists this table.

    Changes, browser sessions and builds subclass it, and override the methods from `touched_paths` on.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    kind = models.CharField(max_length=32, editable=False, help_text="The subclass's model name.")
    type = models.CharField(max_length=32, help_text="What the inbox calls it, such as Diff or Build.")
    title = models.CharField(max_length=300)
    repository = models.ForeignKey(
        Repository, null=True, blank=True, on_delete=models.PROTECT, related_name="proposals"
    )
    #: The account that answers for it, whose access it has. `author_name` says who wrote it.
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="proposals")
    written_by = models.CharField(
        max_length=150, blank=True, db_default="", default="", help_text="The agent, if one wrote it."
    )
    model_name = models.CharField(
        max_length=200, blank=True, db_default="", default="", help_text="That agent's model, if it is known."
    )
    assignee = models.ForeignKey(
        User, null=True, blank=True, on_delete=models.PROTECT, related_name="+", help_text="Who is asked."
    )
    status = models.CharField(max_length=20, choices=Status.choices, default=Status.PENDING)
    digest = models.CharField(max_length=64, blank=True, help_text="The digest of its contents.")
    terms_version = models.PositiveIntegerField(
        default=0,
        help_text="How often its terms have changed: the commit message, the authors or the target.",
    )
    terms_change = models.TextField(blank=True, help_text="How they last changed, as a sentence.")
    stale_code = models.CharField(max_length=50, blank=True)
    stale_reason = models.TextField(blank=True, help_text="Why it last went stale.")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(auto_now=True)

    objects = ProposalQuerySet.as_manager()

    # The `Standing` that the gate last computed for this instance. A reload or a new status clears it.
    cached_standing: Any = None
    #: Set on a copy from `replays`: when the revision that it shows was submitted.
    replayed_at: datetime | None = None

    class Meta:
        indexes = [
            models.Index(fields=["created_at", "id"]),
            models.Index(fields=["status", "created_at", "id"]),
            models.Index(fields=["repository", "status", "created_at", "id"]),
            models.Index(fields=["repository", "created_at", "id"]),
            models.Index(fields=["assignee", "status", "created_at", "id"]),
        ]

    def __str__(self) -> str:
        return self.title

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.kind = self.kind or str(self._meta.model_name)
        if self._state.adding and not self.written_by and self.author.is_agent:
            self.written_by = self.author.username
        super().save(*args, **kwargs)
        wakeups.announce(self.pk, wakeups.CHANGES)

    def get_absolute_url(self) -> str:
        return f"/proposals/{self.id}/"

    @property
    def author_name(self) -> str:
        """Who wrote it: the agent, or else the person."""
        return self.written_by or self.author.username

    @property
    def requested_by(self) -> User | None:
        """Who asked the agent for it. None if its author proposed it unasked."""
        is_own = not self.written_by or (self.author.is_agent and self.written_by == self.author.username)
        return None if is_own else self.author

    @cached_property
    def specific(self) -> "Proposal":
        """This proposal as an instance of its subclass."""
        return self if self._meta.model_name == self.kind else cast(Proposal, getattr(self, self.kind))

    @cached_property
    def issues_url(self) -> str:
        """The address under which the forge has the repository's issues, or "" if there is no forge."""
        if not (self.repository and self.repository.url):
            return ""
        policy = Policy.of(self.repository)
        return forges.issues_url(self.repository.url, kind=policy.forge, address=policy.forge_url)

    @cached_property
    def line_follower(self) -> LineFollower:
        """Finds the lines of one of its diffs in another."""
        return LineFollower(self._change_with)

    def _change_with(self, digest: str) -> Change | None:
        """Return the files of the revision that has this digest, under any version of the terms."""
        subject: Any = self.specific
        if not (digest and getattr(subject, "current", None)):
            return None
        if digest == subject.current.digest:
            return cast(Change | None, subject.current.change)
        for pk, own in subject.revisions.values_list("pk", "digest"):
            if any(digest == review_digest(own, version) for version in range(self.terms_version + 1)):
                return cast(Change | None, subject.revisions.only("packed_change").get(pk=pk).change)
        return None

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        self.cached_standing = None
        super().refresh_from_db(*args, **kwargs)

    def lock(self) -> None:
        """Lock the row until the transaction ends, and reload this instance if the row has changed."""
        self.cached_standing = None
        row = Proposal.objects.select_for_update(no_key=True).values_list("status", "digest", "updated_at")
        if row.get(pk=self.pk) != (self.status, self.digest, self.updated_at):
            self.refresh_from_db()

    def move_to(self, status: Status, by: User | None = None, **fields: object) -> None:
        """Change the status, and these fields with it. The caller holds `lock` and writes the audit entry."""
        changes = {"status": status, "updated_at": timezone.now(), **fields}
        for name, value in changes.items():
            setattr(self, name, value)
        self.cached_standing = None
        self.save(update_fields=changes)
        status_changed.send(Proposal, proposal=self, actor=by)

    def digests(self) -> list[str]:
        """Return the digests on which an approval still counts for this proposal."""
        return [self.digest]

    @property
    def review_digest(self) -> str:
        """The digest that reviewers are shown and decide with. It covers the contents and the terms."""
        return review_digest(self.digest, self.terms_version)

    def review_digests(self) -> dict[str, str]:
        """Map each digest that a decision may name to the digest of the contents that it stands for."""
        return {review_digest(digest, self.terms_version): digest for digest in self.digests()}

    def has_contents(self, digest: str) -> bool:
        """Whether `digest` names the current contents. For actions that do not depend on the terms."""
        return digest in (self.digest, self.review_digest)

    def touched_paths(self) -> list[str]:
        """Return the files that the proposal would change, for the rules that depend on paths."""
        return []

    def changed_lines(self) -> int | None:
        """Return the number of changed lines, or None if it is not a diff. Only diffs are auto-approved."""
        return None

    def author_ids(self) -> set[int]:
        """Return the ids of all who wrote a part of the proposal, for the rule against self-approval."""
        return {self.author_id}

    def replays(self) -> Sequence["Proposal"]:
        """Return a copy for each diff that was submitted for it, oldest first. They are not for saving."""
        return []

    def was_undone(self) -> bool:
        """Whether it landed, and was taken back."""
        return False

    def has_started(self) -> bool:
        """Whether the proposal has started to run, after which its approval cannot be taken back."""
        return False

    def can_be_recalled(self) -> bool:
        """Whether there is still time to reject or revise it."""
        return not self.has_started()


class Decision(models.Model):
    """One verdict on one digest. It stops counting when voided, but is never removed."""

    class Verdict(models.TextChoices):
        APPROVE = "approve"
        REJECT = "reject"
        REQUEST_CHANGES = "request_changes"

    proposal = models.ForeignKey(Proposal, on_delete=models.PROTECT, related_name="decisions")
    user = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=20, choices=Verdict.choices)
    digest = models.CharField(max_length=64, blank=True)
    terms_version = models.PositiveIntegerField(default=0, help_text="The proposal's, when this was decided.")
    reason = models.TextField(blank=True)
    rule = models.CharField(max_length=300, blank=True, help_text="The rule that decided, if no person did.")
    created_at = models.DateTimeField(default=timezone.now)
    voided_at = models.DateTimeField(null=True, blank=True)
    forge_account = models.CharField(
        max_length=150, blank=True, db_default="", help_text="Whose review on the forge it is, if it is one."
    )
    is_dismissed = models.BooleanField(
        default=False, db_default=False, help_text="An admin voided it, whatever the forge goes on saying."
    )

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.get_verdict_display()} by {self.decider}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self._state.adding:
            self.terms_version = self.proposal.terms_version
        super().save(*args, **kwargs)

    @property
    def decider(self) -> str:
        """The person's name, or the rule's."""
        return self.user.username if self.user else self.rule

    @property
    def is_imported(self) -> bool:
        """Whether the decision was imported from an older project. `rule` then holds the person's name."""
        return self.rule.endswith(" (imported)")


def approved_by(user: User) -> models.Exists:
    """Return a filter for the proposals that this user has approved, unless the approval was voided."""
    own = Decision.objects.filter(proposal=models.OuterRef("pk"), user=user, voided_at=None)
    return models.Exists(own.filter(verdict=Decision.Verdict.APPROVE))


class Comment(models.Model):
    """A comment on a proposal, or on lines of the diff that had this digest."""

    class Side(models.TextChoices):
        OLD = "old"
        NEW = "new"

    class Origin(models.TextChoices):
        HERE = "here", "Written here"
        TASK = "task", "The answer of a task's agent"
        WRITER = "writer", "On the forge, by a person with write access"
        STRANGER = "stranger", "On the forge, by someone without write access"
        BOT = "bot", "On the forge, by a bot"

    #: The origins whose words never reach an agent.
    UNTRUSTED = (Origin.STRANGER, Origin.BOT)
    ON_FORGE = (Origin.WRITER, *UNTRUSTED)

    proposal = models.ForeignKey(Proposal, on_delete=models.PROTECT, related_name="comments")
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64, blank=True)
    path = models.TextField(blank=True)
    side = models.CharField(max_length=3, choices=Side.choices, default=Side.NEW)
    line = models.PositiveIntegerField(null=True, blank=True)
    start_line = models.PositiveIntegerField(
        null=True, blank=True, help_text="For a range that ends in `line`."
    )
    reply_to = models.ForeignKey(
        "self", null=True, blank=True, on_delete=models.PROTECT, related_name="replies"
    )
    resolved_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    origin = models.CharField(max_length=8, choices=Origin.choices, default=Origin.HERE)
    is_shared = models.BooleanField(default=False, help_text="It is on the pull request, or is to go there.")
    url = models.CharField(max_length=2000, blank=True, help_text="Its address on the forge.")
    edited_at = models.DateTimeField(null=True, blank=True, help_text="When it was edited on the forge.")
    is_deleted = models.BooleanField(default=False, help_text="It was deleted on the forge.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.author}: {self.body[:60]}"

    @property
    def original_place(self) -> Place:
        """The file and lines that it was written on."""
        return Place(self.path, self.side, self.line, self.start_line)

    @property
    def followed(self) -> Followed:
        """Where its lines are in the current revision, and what has become of them."""
        if not self.path:
            return Followed(self.original_place, LineState.UNCHANGED)
        return self.proposal.line_follower.follow(self.original_place, self.digest, self.proposal.digest)

    @property
    def place(self) -> str:
        """Its file and lines as they are now, such as `a.py:3-5`, and what they were if that differs."""
        now, original = self.followed, self.original_place
        was = f"{original}, which read “{now.original_code}”" if now.original_code else str(original)
        if now.state == LineState.CHANGED:
            return f"{now.place}, where the code has changed; written on {was}"
        if now.state == LineState.GONE:
            return f"code that is no longer in the change; written on {was}"
        return str(original) if now.place == original else f"{now.place}, written on {original}"

    @property
    def is_from_forge(self) -> bool:
        """Whether it was written on the pull request."""
        return self.origin in self.ON_FORGE

    @property
    def is_untrusted(self) -> bool:
        """Whether a stranger or a bot wrote it, so that it may not steer an agent."""
        return self.origin in self.UNTRUSTED

    @property
    def speaker(self) -> str:
        """Who said it. A task's answer is stored under the person who asked for the task."""
        name = self.author.username
        if self.origin != self.Origin.TASK:
            return name
        return f"{self.proposal.written_by or 'The agent'}, for {name}"


class NewsQuerySet(models.QuerySet["News"]):
    def unanswered(self) -> Self:
        """Filter to news that still holds, and that no run of a task has both heard and finished."""
        return self.filter(is_retracted=False).exclude(heard_in__status=Run.Status.SUCCESS)


class News(models.Model):
    """Something that happened on the forge, and that a proposal's agent is told once."""

    proposal = models.ForeignKey(Proposal, on_delete=models.CASCADE, related_name="news")
    key = models.CharField(max_length=64, help_text="The same news always has the same key.")
    text = models.TextField(blank=True, help_text="Empty if the news is `comment`.")
    comment = models.OneToOneField(Comment, null=True, blank=True, on_delete=models.CASCADE)
    is_retracted = models.BooleanField(default=False, help_text="It no longer holds.")
    heard_in = models.ForeignKey(Run, null=True, blank=True, on_delete=models.SET_NULL, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    objects = NewsQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "news"
        constraints = [models.UniqueConstraint(fields=["proposal", "key"], name="news_once")]

    def __str__(self) -> str:
        return self.key


class ViewedFile(models.Model):
    """A person's mark that they have read a file's diff. It no longer applies once that diff changes."""

    proposal = models.ForeignKey(Proposal, on_delete=models.CASCADE, related_name="viewed_files")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    fingerprint = models.CharField(max_length=64, help_text="A hash of the file's names and both its sides.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["proposal", "user", "fingerprint"], name="viewed_once")
        ]

    def __str__(self) -> str:
        return self.fingerprint


#: The settings with which auto-approval asks for evidence, and what each asks for.
EVIDENCE_SETTINGS = {
    "auto_approve_needs_proving_test": "a proving test",
    "auto_approve_needs_no_untested_line": "no untested line",
    "auto_approve_needs_no_unnoticed_fault": "no unnoticed fault",
    "auto_approve_needs_no_finding": "no finding",
}


class PathOwners(NamedTuple):
    """A `RequiredReviewer` as the gate reads it."""

    pattern: str
    names: Sequence[str]
    user_ids: Sequence[int] = ()
    logins: Sequence[str] = ()


class Policy(models.Model):
    """What a repository requires before a proposal is approved. Without a row, the defaults apply."""

    class Landing(models.TextChoices):
        PUSH = "push"
        PULL_REQUEST = "pull_request"

    class Forge(models.TextChoices):
        GITHUB = "github", "GitHub"
        GITLAB = "gitlab", "GitLab"
        GITEA = "gitea", "Gitea"

    repository = models.OneToOneField(Repository, on_delete=models.CASCADE, related_name="policy")
    landing = models.CharField(
        max_length=16,
        choices=Landing.choices,
        default=Landing.PUSH,
        blank=True,
        help_text="How a change reaches a remote's branch. A protected branch needs a pull request.",
    )
    landing_is_chosen = models.BooleanField(
        default=False,
        editable=False,
        help_text="Someone set `landing`. Until then, a branch that the forge protects gets pull requests.",
    )
    forge = models.CharField(
        max_length=16, choices=Forge.choices, blank=True, help_text="For pull requests. Empty: find out."
    )
    forge_url = models.CharField(
        "forge address",
        max_length=2000,
        blank=True,
        validators=[RegexValidator(r"\Ahttps?://[^\s@]+\Z", "Enter an address that starts with https://.")],
        help_text="Such as https://git.example.com, if the repository's URL does not show it.",
    )
    follow_pull_requests = models.BooleanField(
        default=False, help_text="Check every open pull request, and post the result on the forge."
    )
    issue_agent = models.SlugField(
        blank=True, db_index=False, help_text="The agent that the label rice-factor on an issue starts."
    )
    keep_approvals = models.BooleanField(
        null=True,
        blank=True,
        help_text="Decisions stand while the change merges with the branch. Unknown: on for a remote.",
    )
    binary_files = models.TextField(
        blank=True, help_text="Binary files that a change may touch, one glob a line."
    )
    approvers = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1)], help_text="How many different people must approve."
    )
    allow_self_approval = models.BooleanField(
        default=True, help_text="A person may approve their own proposal."
    )
    expires_after = models.DurationField(
        null=True, blank=True, help_text="An approval lapses after this long, such as 8 hours or 2 days."
    )
    apply_on_approval = models.BooleanField(default=False, help_text="Apply a change once it is approved.")
    commit_on_approval = models.BooleanField(default=False, help_text="Also commit what is applied that way.")
    challenger = models.SlugField(
        blank=True,
        db_index=False,
        default="",
        db_default="",
        help_text="The named agent that tries to break each change with new tests.",
    )
    challenger_blocks = models.BooleanField(
        "findings block approval",
        default=False,
        db_default=False,
        help_text="Approval waits for the challenger, and is refused while a finding is open.",
    )
    challenger_max_cost_usd = models.FloatField(
        "cost limit (dollars)",
        default=CHALLENGER_COST_USD,
        db_default=CHALLENGER_COST_USD,
        blank=True,
        validators=[MinValueValidator(0.01), MaxValueValidator(10_000)],
        help_text="The most that the challenger may spend on one proposal, over all its revisions.",
    )
    auto_approve_paths = models.TextField(
        blank=True,
        help_text="Approve without a person when every touched file matches one of these globs, one a line.",
    )
    auto_approve_max_lines = models.PositiveIntegerField(
        default=50, help_text="… and at most this many lines are added or removed."
    )
    auto_approve_needs_checks = models.BooleanField(
        default=True, help_text="… and the repository has checks. Checks that exist must always pass."
    )
    auto_approve_needs_proving_test = models.BooleanField(
        "needs a proving test",
        default=False,
        db_default=False,
        help_text="… and some test fails on the old code and passes now.",
    )
    auto_approve_needs_no_untested_line = models.BooleanField(
        "needs no untested line",
        default=False,
        db_default=False,
        help_text="… and a coverage report shows that the tests ran every added line.",
    )
    auto_approve_needs_no_unnoticed_fault = models.BooleanField(
        "needs no unnoticed fault",
        default=False,
        db_default=False,
        help_text="… and faults were planted in the changed lines, and the tests noticed each one.",
    )
    auto_approve_needs_no_finding = models.BooleanField(
        "needs no finding",
        default=False,
        db_default=False,
        help_text="… and the challenger has tried to break the change, and has no finding.",
    )

    class Meta:
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return f"Policy of {self.repository}"

    def open_forge(self) -> "forges.Forge":
        """Return the repository's forge. This may ask the forge what it is, and raises `ForgeError`."""
        repository = self.repository
        return forges.find_forge(
            repository.url, repository.credentials, kind=self.forge, address=self.forge_url
        )

    @classmethod
    def of(cls, repository: Repository | None) -> "Policy":
        """A repository's policy, or the defaults."""
        policy = (cls.objects.filter(repository=repository).first() if repository else None) or cls()
        if repository:
            policy.repository = repository
        return policy

    @property
    def keeps_approvals(self) -> bool:
        """`keep_approvals`, or its default for this kind of repository."""
        return self.repository.is_remote if self.keep_approvals is None else self.keep_approvals

    @property
    def required_evidence(self) -> list[str]:
        """What auto-approval asks for besides paths, size and passing checks, each in a few words."""
        return [words for name, words in EVIDENCE_SETTINGS.items() if getattr(self, name)]

    @cached_property
    def path_owners(self) -> list["PathOwners"]:
        """The required reviewers. A draft that is not to be saved can be given its own."""
        rules = self.required_reviewers.prefetch_related("reviewers") if self.pk else ()
        return [
            PathOwners(rule.pattern, rule.names, [user.pk for user in rule.reviewers.all()], rule.logins)
            for rule in rules
        ]

    @property
    def way_of_landing(self) -> str:
        """How changes land, as the words that follow "by"."""
        return f"a {self.get_landing_display().lower()}" if self.repository.is_remote else "writing the files"

    def codebase(self) -> Codebase:
        """Return the repository's `Codebase`, set to allow the binary files that this policy names."""
        return self.repository.codebase(lines_of(self.binary_files))

    def clean(self) -> None:
        self.landing = self.landing or self.Landing.PUSH
        self.challenger_max_cost_usd = self.challenger_max_cost_usd or CHALLENGER_COST_USD
        if self.landing == self.Landing.PULL_REQUEST and self.repository_id and not self.repository.is_remote:
            raise ValidationError(
                {"landing": "Only a repository that was added by URL can take pull requests."}
            )
        if self.expires_after is not None and not timedelta(0) < self.expires_after <= timedelta(days=3650):
            advice = "Give a time above zero and up to 3650 days, or leave it empty for no expiry."
            raise ValidationError({"expires_after": advice})


class RequiredReviewer(models.Model):
    """A change to matching files needs the approval of one of these people."""

    policy = models.ForeignKey(Policy, on_delete=models.CASCADE, related_name="required_reviewers")
    pattern = models.CharField(max_length=300, help_text="A glob, such as payments/** or *.sql.")
    reviewers = models.ManyToManyField(
        User,
        blank=True,
        limit_choices_to=~models.Q(role="agent") & models.Q(is_stand_in=False),
        related_name="+",
    )
    forge_logins = models.CharField(
        "forge accounts",
        max_length=2000,
        blank=True,
        db_default="",
        help_text="People on the forge, such as @ada @grace.",
    )

    def __str__(self) -> str:
        return self.pattern

    @property
    def logins(self) -> list[str]:
        """The forge accounts that it names, in lower case and without the @."""
        return [name.removeprefix("@").lower() for name in self.forge_logins.split()]

    @property
    def names(self) -> list[str]:
        """Everyone that it names, as the policy spells them."""
        return [*sorted(user.username for user in self.reviewers.all()), *self.forge_logins.split()]
