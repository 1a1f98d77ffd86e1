"""Builds, the recipes in them, and each call of an agent."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from executor.agents import address_kind
from executor.browser import HostPattern
from recipes import RecipeReport
from ricefactor.accounts.models import User
from ricefactor.approvals.models import FINAL, REVIEWABLE, Decision, Proposal, ProposalQuerySet, Status
from ricefactor.artifacts.models import Artifact
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run, RunQuerySet
from ricefactor.spending.models import Charge

NEEDS_ANSWER = "NEEDS_ANSWER"
#: The author of what an agent writes that was given as a command, and so has no name.
UNNAMED_AGENT = "unnamed-agent"
ASKS = "The agent asks: "
CHANGED = "The recipes have changed since this build was asked for. Start a new one."


class Agent(models.Model):
    """A named agent that runs confined. Only the command line adds one, since it names a program to run."""

    name = models.SlugField(unique=True)
    preset = models.CharField(max_length=20, blank=True)
    command = models.TextField(blank=True, max_length=4000)
    speaks_acp = models.BooleanField(default=False)
    model_name = models.CharField(max_length=200, blank=True)
    model_url = models.CharField(
        max_length=2000,
        blank=True,
        validators=[RegexValidator(r"\Ahttps?://[^\s@#]+\Z", "Enter an address that starts with https://.")],
    )
    sealed_key = models.TextField(blank=True, editable=False)
    key_header = models.CharField(max_length=50, default="authorization")
    is_subscription_token = models.BooleanField(default=False, help_text="The key is a subscription's token.")
    input_price = models.FloatField(default=5, validators=[MinValueValidator(0), MaxValueValidator(10_000)])
    output_price = models.FloatField(default=25, validators=[MinValueValidator(0), MaxValueValidator(10_000)])
    hosts = models.JSONField(default=list, blank=True, help_text="What it may reach besides its model.")
    own_sign_in = models.BooleanField(default=False, help_text="The gateway uses its sign-in on the worker.")
    provider_tools = models.JSONField(
        default=list, blank=True, help_text="What its model's provider may do for it besides answering."
    )
    only_challenges = models.BooleanField(
        default=False, db_default=False, help_text="It is not offered for tasks and builds."
    )
    own_keys_only = models.BooleanField(
        default=False, db_default=False, help_text="It has no team key, so each person needs their own."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class OwnKey(models.Model):
    """A person's own API key or subscription token for a named agent."""

    person = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    agent_name = models.SlugField(db_index=False)
    sealed_key = models.TextField(editable=False)
    is_sign_in = models.BooleanField(default=False, help_text="The key is a subscription's token.")
    model_url = models.CharField(max_length=2000, help_text="The only address that it is ever sent to.")
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["agent_name"]
        constraints = [models.UniqueConstraint(fields=["person", "agent_name"], name="own_key_once")]

    def __str__(self) -> str:
        return f"the own {'sign-in' if self.is_sign_in else 'key'} of {self.person} for {self.agent_name}"


class Build(Proposal):
    """A request to do a task, or to build recipes or one file. Its digest covers the words and settings.

    As a proposal it counts as carried out once it has started; `state` says how the work itself stands.
    """

    path = models.TextField(help_text="The recipe or folder of recipes, or the file that a plan is for.")
    implements = models.ForeignKey(
        Artifact, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    task = models.TextField(blank=True, help_text="What a person asked for, in place of recipes.")
    issue_text = models.TextField(
        blank=True,
        default="",
        db_default="",
        help_text="The issues that a task is about, as its agent gets them.",
    )
    work = models.BinaryField(null=True, help_text="A task's change so far.")
    agent_name = models.SlugField(blank=True, help_text="The named agent that was picked.")
    allowed_hosts = models.JSONField(
        default=list, blank=True, help_text="Only ever set from the command line."
    )
    needs_approval = models.BooleanField(default=False, help_text="An agent asked for it.")
    may_use_own_key = models.BooleanField(
        default=False, db_default=False, help_text="A person asked for it directly, and not by a label."
    )
    uses_own_key = models.BooleanField(
        default=False, db_default=False, help_text="Its author's own key pays for its latest run."
    )
    force = models.BooleanField(default=False, help_text="Build recipes that have not changed, too.")
    overrides = models.JSONField(default=dict, blank=True, help_text="Settings given on the command line.")
    agent_command = models.TextField(blank=True, help_text="Only ever set from the command line.")
    allow_unsandboxed = models.BooleanField(default=False, help_text="Only ever set from the command line.")
    documents = models.JSONField(default=dict, blank=True, help_text="The files that the digest covers.")
    limits = models.JSONField(default=dict, blank=True, help_text="The settings in force.")

    run = models.ForeignKey(Run, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    agent = models.TextField(blank=True, help_text="What played the agents.")
    result = models.ForeignKey(
        Artifact, null=True, blank=True, on_delete=models.PROTECT, related_name="builds"
    )
    result_digest = models.CharField(
        max_length=64, blank=True, help_text="The diff that the evidence is for."
    )

    objects = ProposalQuerySet["Build"].as_manager()  # type: ignore[misc]

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.written_by = self.written_by or self.agent_name or UNNAMED_AGENT
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return f"/builds/{self.id}/"

    @classmethod
    def of(cls, run: Run) -> "Build":
        """The build that a run works on."""
        return cls.objects.select_related("repository", "author").get(pk=str(run.subject_id))

    @property
    def runs(self) -> RunQuerySet:
        """Its first run, and one for each time it was resumed."""
        return Run.objects.filter(subject_id=self.pk)

    @property
    def repo(self) -> Repository:
        """`repository`, which a build always has."""
        assert self.repository is not None
        return self.repository

    @property
    def state(self) -> str:
        """pending, queued, running, success or failure. One that will never start has failed."""
        if self.status in REVIEWABLE:
            return "pending"
        return self.run.status if self.run and self.status == Status.APPLIED else Run.Status.FAILURE

    @property
    def is_active(self) -> bool:
        """Whether it is queued or running."""
        return self.state in Run.ACTIVE

    @property
    def can_resume(self) -> bool:
        """Whether it started, and ended without building everything."""
        return self.status == Status.APPLIED and self.state == Run.Status.FAILURE and not self.is_over

    @property
    def is_over(self) -> bool:
        """Whether it is a task whose proposal can take no more revisions."""
        return bool(self.task and self.result and self.result.status in FINAL)

    @property
    def has_kept_work(self) -> bool:
        """Whether resuming it goes on with work that is stored."""
        return self.can_resume and any(report.work_kept for report in self.reports)

    @property
    def was_stopped(self) -> bool:
        """Whether a person ended it, which is no failure."""
        return bool(self.run and self.run.error_code == "CANCELLED")

    @property
    def has_a_question(self) -> bool:
        """Whether its agent waits for a person's answer."""
        return bool(self.run and self.run.error_code == NEEDS_ANSWER)

    @property
    def question(self) -> str:
        """What its agent waits to be told, or ""."""
        return "\n".join(self.run.errors).removeprefix(ASKS) if self.run and self.has_a_question else ""

    @property
    def failure(self) -> tuple[str, str] | None:
        """The code and message of what went wrong, if anything did."""
        if self.status == Status.STALE:
            return "STALE", CHANGED
        if self.status == Status.REJECTED:
            decision = self.decisions.filter(verdict=Decision.Verdict.REJECT).latest("pk")
            return "REJECTED", f"Rejected by {decision.decider}: {decision.reason}"
        return (self.run.error_code, "\n".join(self.run.errors)) if self.run and self.run.errors else None

    @property
    def reports(self) -> list[RecipeReport]:
        """Each recipe's report, in build order."""

        return [RecipeReport.model_validate(row.report) for row in self.recipes.all()]

    @property
    def cost_usd(self) -> float:
        """What its agents have spent, over all attempts. The challenger has a limit of its own."""
        return Charge.objects.filter(proposal=self).exclude(purpose=Charge.Purpose.CHALLENGE).total()

    @property
    def waiting_reason(self) -> str:
        """Why its run cannot start as things are, such as a budget that is used up; or ""."""
        return self.run.waiting_reason if self.run else ""

    def name_model(self, name: str) -> None:
        """Record the model of its agent's latest call, if that is known."""
        if name and name != self.model_name:
            self.model_name = name
            Proposal.objects.filter(pk=self.pk).update(model_name=name)

    def has_started(self) -> bool:
        return self.status == Status.APPLIED


class BuildRecipe(models.Model):
    """One recipe's progress and evidence."""

    build = models.ForeignKey(Build, on_delete=models.PROTECT, related_name="recipes")
    name = models.TextField()
    status = models.CharField(max_length=16)
    report = models.JSONField(help_text="A RecipeReport; it carries its own version.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["build", "name"], name="build_recipe_once")]

    def __str__(self) -> str:
        return self.name


class BuildRound(models.Model):
    """One call of an agent: what it was asked, what it answered and what it changed."""

    build = models.ForeignKey(Build, on_delete=models.PROTECT, related_name="rounds")
    recipe = models.TextField()
    role = models.CharField(max_length=32)
    prompt = models.TextField()
    answer = models.TextField(blank=True)
    diff = models.TextField(blank=True)
    error = models.TextField(blank=True)
    seconds = models.FloatField()
    cost_usd = models.FloatField()
    model_name = models.CharField(max_length=200, blank=True, default="", db_default="")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return "A step of the agent" if self.build.task else f"{self.role_name} for {self.recipe}"

    def get_absolute_url(self) -> str:
        return f"/builds/{self.build_id}/rounds/{self.pk}/"

    @property
    def role_name(self) -> str:
        """The role, as a heading."""
        return self.role.replace("_", " ").capitalize()


class TaskEntry(models.Model):
    """One entry of a task's conversation, such as a message of its agent, a command or a check."""

    build = models.ForeignKey(Build, on_delete=models.PROTECT, related_name="entries")
    run = models.ForeignKey(Run, on_delete=models.PROTECT, related_name="+")
    key = models.CharField(max_length=32, help_text="A later report with this key replaces the entry.")
    kind = models.CharField(max_length=16)
    text = models.TextField(blank=True)
    status = models.CharField(max_length=16, blank=True)
    output = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "task entries"
        constraints = [models.UniqueConstraint(fields=["build", "key"], name="task_entry_once")]

    def __str__(self) -> str:
        return f"{self.kind}: {self.text[:60]}"


class RefusedHost(models.Model):
    """A host that a task's agent was stopped from reaching. A person can allow it for that task."""

    build = models.ForeignKey(Build, on_delete=models.PROTECT, related_name="refused_hosts")
    host = models.CharField(max_length=260)
    allowed_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["build", "host"], name="refused_host_once")]

    def __str__(self) -> str:
        return self.host

    @property
    def kind(self) -> str:
        """Whether it is a "name", or a "public", "private" or "metadata" address."""
        return address_kind(HostPattern.parse(self.host).name)


class RecipeMemory(models.Model):
    """What earlier builds left behind of one recipe, so that any worker can go on from there."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="+")
    name = models.TextField()
    state = models.TextField(help_text="A RecipeState as JSON; it carries its own version.")

    class Meta:
        verbose_name_plural = "recipe memories"
        constraints = [models.UniqueConstraint(fields=["repository", "name"], name="recipe_memory_once")]

    def __str__(self) -> str:
        return self.name
