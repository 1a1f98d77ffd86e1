"""The policy form: every setting in ordinary words, in groups."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django import forms
from django.core import signing
from django.http import QueryDict

from ricefactor.approvals.models import EVIDENCE_SETTINGS, Policy
from ricefactor.builds.models import Agent
from ricefactor.policies.edits import AUTOMATIC, OWNERS, Merge, Values, values_of
from ricefactor.policies.fields import GlobsField, LifetimeField, OwnersField
from ricefactor.repos.actions import is_on_a_host
from ricefactor.repos.models import Repository

_FORGE_SETTINGS = ["follow_pull_requests", "issue_agent", "forge", "forge_url"]
#: Each group's anchor, heading, introduction and settings.
_GROUPS = [
    ("approval", "Approval", "", ["approvers", "allow_self_approval", "expires_after", "keep_approvals"]),
    (
        "owners",
        "Path owners",
        "A change to matching files needs the approval of one of their owners.",
        [OWNERS],
    ),
    ("landing", "Landing", "", ["apply_on_approval", "commit_on_approval", "landing", "binary_files"]),
    ("forge", "Pull requests and issues", "", _FORGE_SETTINGS),
    (
        "challenger",
        "Challenger",
        "An agent that tries to break each change with new tests.",
        ["challenger", "challenger_blocks", "challenger_max_cost_usd"],
    ),
    (
        "auto-approval",
        "Auto-approval",
        "Approves a change without a person once its checks pass, unless it is flagged or was sent back.",
        ["auto_approve_paths", "auto_approve_max_lines", "auto_approve_needs_checks", *EVIDENCE_SETTINGS],
    ),
]


class Group(NamedTuple):
    """One card of the page."""

    anchor: str
    heading: str
    introduction: str
    fields: list[forms.BoundField]


def _switch(label: str, help_text: str = "") -> forms.BooleanField:
    return forms.BooleanField(required=False, label=label, help_text=help_text)


class PolicyForm(forms.Form):
    """Edits the settings that apply to one repository.

    The page carries the values that it was opened with, so that only what was edited is saved.
    """

    approvers = forms.IntegerField(label="People who must approve", min_value=1)
    allow_self_approval = _switch(
        "People may approve their own changes",
        "Agents never approve, and neither does the author of a followed pull request.",
    )
    expires_after = LifetimeField(
        label="An approval expires after",
        required=False,
        max_length=100,
        help_text="Such as 8 hours or 2 days. If empty, it never expires.",
    )
    keep_approvals = _switch(
        "Keep approvals when the branch moves",
        "They stand while the change still merges. If off, it is reviewed again when its files change.",
    )
    required_reviewers = OwnersField(label="Path owners", required=False)
    apply_on_approval = _switch(
        "Land a change as soon as it is approved", "If off, it waits until someone lands it."
    )
    commit_on_approval = _switch(
        "Also commit a change that lands that way", "If off, its files are only written."
    )
    landing = forms.ChoiceField(label="Changes reach the branch by", required=False, widget=forms.RadioSelect)
    binary_files = GlobsField(
        label="Binary files that a change may touch",
        help_text="One glob a line, such as *.png. If empty, only a followed pull request may touch any.",
    )
    follow_pull_requests = _switch(
        "Follow pull requests",
        "Each open one is checked, and gets one comment and two statuses. Before you turn this off, "
        "make sure that the branch's protection does not require those statuses.",
    )
    issue_agent = forms.ChoiceField(
        label="Agent for issues", required=False, help_text="The label rice-factor on an issue starts it."
    )
    forge = forms.ChoiceField(
        label="Kind of forge", required=False, choices=[("", "Detect it"), *Policy.Forge.choices]
    )
    forge_url = forms.CharField(
        label="The forge's web address",
        required=False,
        max_length=2000,
        help_text="Such as https://git.example.com. Needed only if the repository's URL does not show it.",
    )
    challenger = forms.ChoiceField(label="Agent that challenges", required=False)
    challenger_blocks = _switch(
        "Its findings block approval",
        "Approval waits for its answer, and is refused while a finding is open.",
    )
    challenger_max_cost_usd = forms.FloatField(
        label="Most that it may spend on a proposal, in dollars",
        min_value=0.01,
        max_value=10_000,
        help_text="Over all revisions.",
    )
    auto_approve_paths = GlobsField(
        label="Files that it covers",
        help_text="One glob a line, such as docs/**. Every file must match. If empty, auto-approval is off.",
    )
    auto_approve_max_lines = forms.IntegerField(label="Most lines added or removed", min_value=0)
    auto_approve_needs_checks = _switch(
        "Only if the repository has checks", "Checks that exist must always pass."
    )
    auto_approve_needs_proving_test = _switch("Only if a test fails on the old code and passes now")
    auto_approve_needs_no_untested_line = _switch(
        "Only if the tests ran every added line", "This needs a coverage report."
    )
    auto_approve_needs_no_unnoticed_fault = _switch("Only if the tests noticed every planted fault")
    auto_approve_needs_no_finding = _switch(
        "Only if the challenger found nothing", "With no challenger, this is never met."
    )

    def __init__(
        self,
        repository: Repository,
        data: QueryDict | None = None,
        *,
        stored: Values | None = None,
        shown: Values | None = None,
    ) -> None:
        """Bind the form to `data`, or else start it with `shown`, which defaults to the stored settings."""
        self.repository = repository
        self._salt = f"policy of {repository.pk}"
        self.seen = stored or values_of(Policy.of(repository))
        self._is_outdated = False
        if data is not None:
            try:
                self.seen |= signing.loads(data.get("seen", ""), salt=self._salt)
            except signing.BadSignature:
                self._is_outdated = True
        super().__init__(data, initial=shown or self.seen)
        defaults = values_of(Policy(repository=repository))
        for name in self._inapplicable():
            # A setting that was given a value some other way stays, so that it can be taken back.
            if self.initial[name] == self.seen[name] == defaults[name] and name not in self.data:
                del self.fields[name]
        self._offer_choices()

    def _inapplicable(self) -> list[str]:
        if not self.repository.is_remote:
            return ["landing", *_FORGE_SETTINGS]
        has_forge = is_on_a_host(self.repository.place) or self.seen["forge_url"]
        return ["commit_on_approval", *(() if has_forge else _FORGE_SETTINGS)]

    def _offer_choices(self) -> None:
        agents = list(Agent.objects.order_by("name").values_list("name", flat=True))
        landings = [("push", "A push"), ("pull_request", "A pull request")]
        if self.seen["landing"] == AUTOMATIC:
            landings.insert(0, (AUTOMATIC, "A push, or a pull request if the branch is protected"))
        choices = {"landing": landings}
        for name in ("challenger", "issue_agent"):
            choices[name] = [("", "None"), *((agent, agent) for agent in agents)]
            if self.seen[name] not in ("", *agents):
                choices[name].append((self.seen[name], f"{self.seen[name]} (removed)"))
        for name, offered in choices.items():
            if isinstance(field := self.fields.get(name), forms.ChoiceField):
                field.choices = offered
        if not agents:
            self.fields["challenger"].help_text = "There is none yet. Add one with: rice-factor agent add"

    def clean(self) -> dict[str, Any]:
        if self._is_outdated:
            raise forms.ValidationError(
                "This page is out of date, so your edits cannot be told from those of others. "
                "Check every setting, and save again."
            )
        return self.cleaned_data

    @property
    def signed_seen(self) -> str:
        """The values that the page was opened with, for its hidden field."""
        return signing.dumps(self.seen, salt=self._salt, compress=True)

    def groups(self) -> Iterator[Group]:
        """Yield the groups that have a setting for this repository."""
        for anchor, heading, introduction, names in _GROUPS:
            if fields := [self[name] for name in names if name in self.fields]:
                yield Group(anchor, heading, introduction, fields)

    def describe_conflicts(self, merge: Merge) -> list[tuple[str, str]]:
        """Return the label of each conflicting setting, and the value that someone else gave it."""
        found = [
            (str(self[name].label), self._in_words(name, merge.stored[name])) for name in merge.conflicts
        ]
        for glob in merge.conflicting_globs:
            rules = merge.stored[OWNERS].get(glob, [])
            found.append((f"Owners of {glob}", "; ".join(map(" or ".join, rules)) or "Removed"))
        return found

    def _in_words(self, name: str, value: Any) -> str:
        field = self.fields[name]
        if isinstance(field, forms.ChoiceField):
            return str(dict(field.widget.choices).get(value, value))
        shown = field.prepare_value(value)
        return "Empty" if shown in (None, "") else str(shown)
