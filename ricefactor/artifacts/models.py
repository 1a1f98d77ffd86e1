"""Artifacts, and the revisions in which they were submitted and prepared."""

import copy
from collections.abc import Collection
from functools import cached_property
from typing import Any, Self

from django.db import models
from django.db.models import Q

from executor.code import Change, Envelope, Prepared, load_envelope
from executor.repositories import Codebase
from executor.secret_scan import mask_json
from executor.text import lines_of, storable_json
from ricefactor.accounts.models import User
from ricefactor.approvals.models import REVIEWABLE, Policy, Proposal, ProposalQuerySet, Status
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run, RunQuerySet
from ricefactor.web.bodies import LARGE_BYTES

#: The types that are prepared into a diff.
CHANGE_TYPES = ("Diff", "ScaffoldPlan", "RefactorPlan")
#: The runs of a remote's landings wait here. No worker serves it: the branch's "land" run ends them.
LANDING_QUEUE = "landing"
#: Overlaps are looked for among this many of the newest open proposals.
_COMPARED = 500


class Artifact(Proposal):
    """A patch or a plan, proposed for one repository."""

    current = models.ForeignKey(
        "Revision", null=True, editable=False, on_delete=models.PROTECT, related_name="+"
    )
    external_id = models.CharField(
        max_length=200, blank=True, db_index=True, help_text="The id in the submitted file, if it had one."
    )
    reverts = models.ForeignKey("self", null=True, blank=True, on_delete=models.PROTECT, related_name="undos")
    commit = models.CharField(max_length=64, blank=True, help_text="The commit that its apply made.")
    rewound_at = models.DateTimeField(
        null=True, blank=True, editable=False, help_text="When that commit was found gone from its branch."
    )

    description = models.TextField(blank=True)
    author_email = models.CharField(
        max_length=254, blank=True, help_text="Its author's address when it was proposed, for the commit."
    )
    branch = models.CharField(
        max_length=255, blank=True, help_text="Where it lands. HEAD stands for no branch."
    )
    merged_on = models.CharField(
        max_length=200, blank=True, help_text="What it was last merged with, to see that it still fits."
    )
    merged_paths = models.JSONField(default=list, blank=True, help_text="What it touches after that merge.")
    pull_request = models.JSONField(null=True, blank=True, help_text="A `PullRequest`, once one is opened.")

    objects = ProposalQuerySet["Artifact"].as_manager()  # type: ignore[misc]

    def get_absolute_url(self) -> str:
        return f"/artifacts/{self.id}/"

    @classmethod
    def of_run(cls, run: Run) -> "Artifact":
        """The artifact that a run is about."""
        return cls.objects.select_related("repository", "current", "author").get(pk=str(run.subject_id))

    @property
    def repo(self) -> Repository:
        """`repository`, which an artifact always has."""
        assert self.repository is not None
        return self.repository

    @property
    def revision(self) -> "Revision":
        """`current`, which a stored artifact always has."""
        assert self.current is not None
        return self.current

    @property
    def is_followed(self) -> bool:
        """Whether it stands for someone else's pull request, to whose branch we never push."""
        return bool(self.pull_request and self.pull_request.get("followed"))

    @property
    def unapproved_merge(self) -> str:
        """What happened, if its pull request was merged on the forge without approval, or else ""."""
        return str((self.pull_request or {}).get("unapproved", ""))

    @property
    def runs(self) -> RunQuerySet:
        """Every run about it."""
        return Run.objects.filter(subject_id=self.pk)

    @property
    def parent(self) -> "Artifact | None":
        """The proposal that it is stacked on."""
        return self.revision.stacked_on.artifact if self.revision.stacked_on else None

    @property
    def commit_authors(self) -> list[str]:
        """Its commit's authors, on a remote. A folder's change may land with no commit, and has none."""
        return self.authors_of(self.revision) if self.revision.head else []

    def authors_of(self, revision: "Revision") -> list[str]:
        """Each as `Name <address>`: those of the pushed commits, newest first, or else its own author."""
        # A forge credits a commit by its address, so an agent never gets that of the person who asked.
        address = f"{self.written_by}@agents.rice-factor.invalid" if self.requested_by else self.author_email
        return list(revision.commit_authors) or [git_identity(self.author_name, address)]

    def editors(self) -> list[str]:
        """Return the people besides its author who edited or revised it here, each as `Name <address>`."""
        by_hand = self.revisions.filter(reprepared=False, merged=False, pushed="", written_by="")
        by_hand = by_hand.exclude(digest="").exclude(number=1)
        others = by_hand if self.requested_by else by_hand.exclude(author=self.author_id)
        people = others.values_list("author__username", "author__email")
        return list(dict.fromkeys(git_identity(*person) for person in people))

    def codebase(self) -> Codebase:
        """The files of its repository, under that one's policy."""
        return self.repo.codebase(self.binary_files())

    def binary_files(self) -> list[str]:
        """Return the globs of the binary files that it may touch.

        Pull requests often add images, so for them a policy that names none allows all.
        """
        is_the_teams = self.is_followed or (self.reverts and self.reverts.is_followed)
        return lines_of(Policy.of(self.repo).binary_files) or (["*"] if is_the_teams else [])

    def overlaps(self) -> list["Artifact"]:
        """The other open proposals for its branch that touch one of its files, apart from its own stack."""
        if self.status not in REVIEWABLE or not (paths := set(self.touched_paths())):
            return []
        rivals = Artifact.objects.filter(
            repository=self.repository_id, branch=self.branch, status__in=REVIEWABLE
        )
        rows = rivals.order_by("-created_at").values_list(
            "pk", "current__files", "current__stacked_on__artifact"
        )
        found = {pk: (files, parent) for pk, files, parent in rows[:_COMPARED]}

        def stack_of(pk: object) -> list[object]:
            stack = [pk]
            while stack[-1] in found and (parent := found[stack[-1]][1]) not in stack:  # type: ignore[index]
                stack.append(parent)
            return stack

        related = [pk for pk, (files, _) in found.items() if not paths.isdisjoint(files)]
        others = [pk for pk in related if pk not in stack_of(self.pk) and self.pk not in stack_of(pk)]
        return list(Artifact.objects.filter(pk__in=others).order_by("created_at")) if others else []

    def digests(self) -> list[str]:
        return [self.digest, *self.revision.same_as] if self.digest else [""]

    def tried_digests(self) -> list[str]:
        """The digests whose checks stand for it.

        A merge that we made keeps them, until they run to land it.
        """
        return self.digests() if self.revision.merged else [self.digest]

    def touched_paths(self) -> list[str]:
        """A rename on the branch can carry an edit to another path."""
        return list(dict.fromkeys([*self.revision.files, *self.merged_paths]))

    def landed_undo(self) -> "Artifact | None":
        """Return the undo of this change that has landed, unless that was undone or removed in its turn."""
        landed = self.undos.filter(status=Status.APPLIED, rewound_at=None)
        return next((undo for undo in landed if not undo.landed_undo()), None)

    def was_undone(self) -> bool:
        return self.status == Status.APPLIED and bool(self.rewound_at or self.landed_undo())

    def replays(self) -> list["Artifact"]:
        """A revision that only repeats an earlier one on newer files is left out."""
        copies = []
        submitted = self.revisions.filter(merged=False, reprepared=False).exclude(digest="")
        for revision in (
            submitted.defer("source", "packed_change", "diff") if self.type in CHANGE_TYPES else ()
        ):
            past = copy.copy(self)
            vars(past).pop("specific", None)
            past.current, past.digest, past.replayed_at = revision, revision.digest, revision.created_at
            past.merged_paths = self.merged_paths if revision.pk == self.current_id else []
            past.status = (
                Status.APPLIED
            )  # Its evidence is then what was stored, and nothing is planned for it.
            copies.append(past)
        return copies

    def waiting_reason(self) -> str:
        """Why its landing does not finish as things are, or "" if it has none or nothing holds that up."""
        if self.status != Status.APPROVED or not self.revision.head:
            return ""
        run = self.runs.active().filter(queue=LANDING_QUEUE).first()
        return run.waiting_reason if run else ""

    def can_be_recalled(self) -> bool:
        waiting = Q(queue=LANDING_QUEUE, status=Run.Status.QUEUED) | Q(kind="browse")
        return not self.runs.active().filter(params__mode="apply").exclude(waiting).exists()

    def changed_lines(self) -> int | None:
        return self.revision.added + self.revision.removed if self.type in CHANGE_TYPES else None

    def author_ids(self) -> set[int]:
        return {self.author_id, *self.revisions.filter(reprepared=False).values_list("author_id", flat=True)}

    def has_started(self) -> bool:
        stopped = Q(kind="browse", cancel_requested=True)
        return self.runs.active().filter(params__mode="apply").exclude(stopped).exists()


def git_identity(name: str, address: str) -> str:
    """Return `Name <address>`, as a commit has it."""
    return f"{name} <{address or 'unknown@rice-factor.invalid'}>"


def flag_label(flag: str) -> str:
    """Return a flag's name as it reads in a sentence."""
    return "Git LFS" if flag == "git_lfs" else flag.replace("_", " ")


class Revision(models.Model):
    """One submission of an artifact, and what preparing it gave. It does not change once prepared."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    written_by = models.CharField(
        max_length=150, blank=True, default="", db_default="", help_text="The agent, if a build made it."
    )
    reprepared = models.BooleanField(default=False, help_text="The previous source, prepared again.")
    #: Empty for a large change that arrived whole, since `packed_change` holds all of it.
    source = models.BinaryField(help_text="The patch byte for byte, or the envelope as JSON.")
    is_patch = models.BooleanField()
    has_edits = models.BooleanField(default=False, help_text="The source is a list of edits, as JSON.")
    merged = models.BooleanField(default=False, help_text="The previous change, merged with newer files.")
    amendment = models.TextField(blank=True, help_text="What a reviewer did to the previous revision's diff.")
    same_as = models.JSONField(default=list, blank=True, help_text="Earlier digests whose approvals count.")
    base = models.CharField(max_length=64, blank=True, help_text="The commit that it was made on.")
    stacked_on = models.ForeignKey("self", null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    head = models.CharField(max_length=64, blank=True, db_index=True, help_text="Its commit in our clones.")
    commit_object = models.BinaryField(
        null=True, help_text="That commit, so that any machine can rebuild it."
    )
    pushed = models.CharField(
        max_length=64, blank=True, db_index=True, help_text="The commit that was pushed."
    )
    is_untrusted = models.BooleanField(
        default=False, help_text="A stranger's code, for which nobody with write access has vouched."
    )
    commit_authors = models.JSONField(default=list, blank=True, help_text="As the pushed commits name them.")
    merge_parents = models.JSONField(
        default=list, blank=True, help_text="The remote's commits that it merges, and lands with as parents."
    )
    declared = models.JSONField(
        default=list, blank=True, help_text="The globs that a patch must stay within."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    digest = models.CharField(max_length=64, blank=True, db_index=True)
    packed_change = models.BinaryField(null=True)
    diff = models.TextField(blank=True)
    files = models.JSONField(default=list, blank=True)
    added = models.PositiveIntegerField(default=0)
    removed = models.PositiveIntegerField(default=0)
    repairs = models.JSONField(default=list, blank=True)
    notes = models.JSONField(default=list, blank=True)
    flags = models.JSONField(default=list, blank=True, help_text="Reasons why only a person may approve.")
    tree = models.CharField(max_length=128, blank=True, help_text="The tree that a refactor was prepared on.")
    error_code = models.CharField(max_length=50, blank=True)
    error_message = models.TextField(blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["artifact", "number"], name="revision_number_once")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @classmethod
    def from_db(
        cls, db: str | None, field_names: Collection[str], values: Collection[Any], **more: Any
    ) -> Self:
        """Defer any very large value, unless it alone was asked for. A landing holds many copies of a row."""
        loaded = dict(zip(field_names, values, strict=True))
        for name in ("source", "packed_change", "diff") if len(loaded) > 2 else ():
            if len(loaded.get(name) or "") > LARGE_BYTES:
                del loaded[name]
        return super().from_db(db, list(loaded), list(loaded.values()), **more)

    @property
    def author_name(self) -> str:
        """Who wrote it: a build's agent, or else the account that submitted it."""
        return self.written_by or self.author.username

    @property
    def flag_labels(self) -> list[str]:
        return [flag_label(flag) for flag in self.flags]

    def take(self, prepared: Prepared) -> None:
        """Hold what preparing gave. The caller saves it."""
        self.change = change = prepared.change
        self.digest, self.packed_change, self.diff = change.digest, change.to_bytes(), change.diff_text
        self.added, self.removed = change.stats.added, change.stats.removed
        self.files, self.repairs = storable_json(change.paths), storable_json(prepared.repairs)
        self.notes, self.flags = mask_json(storable_json(prepared.notes)), list(prepared.flags)
        self.tree = prepared.tree or ""

    @cached_property
    def change(self) -> Change | None:
        """The files before and after; None for a document, or until it is prepared."""
        return Change.from_bytes(bytes(self.packed_change)) if self.packed_change else None

    @cached_property
    def envelope(self) -> Envelope | None:
        """What was submitted, unless that was a patch."""
        return None if self.is_patch else load_envelope(bytes(self.source))


class SeenRevision(models.Model):
    """A record that a person was shown a revision. "Since revision" starts at their latest."""

    revision = models.ForeignKey(Revision, on_delete=models.CASCADE, related_name="seen")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["revision", "user"], name="seen_once")]

    def __str__(self) -> str:
        return f"{self.user} saw {self.revision}"
