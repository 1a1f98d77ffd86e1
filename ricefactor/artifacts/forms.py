"""Forms for proposing something from the browser."""

from django import forms

from executor.text import lines_of
from ricefactor.artifacts.actions import Submission
from ricefactor.repos.forms import RepositoryChoiceForm


class RevisionForm(forms.Form):
    """A patch or an artifact file, pasted or uploaded."""

    title = forms.CharField(
        max_length=300, required=False, help_text="Optional. It is also the commit message."
    )
    description = forms.CharField(
        max_length=20_000, required=False, widget=forms.Textarea({"rows": 2}), help_text="Optional. Say why."
    )
    branch = forms.CharField(max_length=255, required=False, help_text="Empty: the repository's usual one.")
    text = forms.CharField(
        label="Patch or artifact",
        required=False,
        strip=False,
        widget=forms.Textarea({"class": "mono", "rows": 11, "spellcheck": "false", "wrap": "off"}),
        help_text="A unified diff, even one inside a chat reply, or an artifact in JSON or YAML.",
    )
    upload = forms.FileField(
        label="Or upload a file", required=False, help_text="A file keeps its encoding and line endings."
    )
    globs = forms.CharField(
        label="Allowed files",
        required=False,
        widget=forms.Textarea({"class": "mono", "rows": 2, "placeholder": "src/**"}),
        help_text="Optional, one glob a line. A patch that touches anything else is refused.",
    )

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["text"].strip()) == bool(self.cleaned_data["upload"]):
            raise forms.ValidationError("Either paste something or upload a file.")

    def submission(self) -> Submission:
        """What the valid form proposes."""
        data = self.cleaned_data
        # A browser sends every line break of a textarea as CRLF.
        source = data["upload"].read() if data["upload"] else data["text"].replace("\r\n", "\n").encode()
        words = {name: data[name] for name in ("description", "branch")}
        return Submission(file=source, files=lines_of(data["globs"]), frees_files=True, **words)


class ProposalForm(RepositoryChoiceForm, RevisionForm):
    """A first revision, which also names its repository."""
