"""The forms of a repository's checks page. The actions do the saving."""

from typing import Any

from django import forms

from ricefactor.checks.configuration import parse_pairs
from ricefactor.checks.models import Check, Environment, Walkthrough
from ricefactor.lib.errors import Invalid

EXAMPLE_PLAN = """hosts: [localhost:8000]
steps:
  - action: OPEN_PAGE
    parameters: {url: "http://localhost:8000/"}
"""


def _code(rows: int, placeholder: str = "") -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "mono", "spellcheck": "false", "placeholder": placeholder})


class PairsField(forms.CharField):
    """A mapping, typed as one NAME=value a line."""

    def prepare_value(self, value: Any) -> Any:
        return (
            "\n".join(f"{name}={each}" for name, each in value.items()) if isinstance(value, dict) else value
        )

    def clean(self, value: Any) -> dict[str, str]:
        try:
            return parse_pairs(filter(str.strip, super().clean(value).splitlines()))
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


class CheckForm(forms.ModelForm[Check]):
    """A check."""

    class Meta:
        model = Check
        fields = ["name", "command", "select", "junit", "coverage", "timeout", "fault_budget", "required"]
        widgets = {"command": _code(2, "python -m pytest"), "select": _code(1, "python -m pytest {files}")}


class EnvironmentForm(forms.ModelForm[Environment]):
    """How a repository's code is run."""

    tools = PairsField(
        required=False,
        widget=_code(2, "python=3.13"),
        help_text="Programs to supply, one NAME=version a line.",
    )
    services = forms.MultipleChoiceField(
        required=False,
        choices=[("postgresql", "PostgreSQL"), ("redis", "Redis"), ("mysql", "MySQL")],
        widget=forms.SelectMultiple({"size": 3}),
        help_text="They start afresh for each command.",
    )
    env = PairsField(
        label="Variables",
        required=False,
        widget=_code(2),
        help_text="One NAME=value a line. Everyone with access to the repository sees them.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if field := self.fields.get("serve_timeout"):  # The admin's read-only view has no fields.
            field.required = False

    def clean_serve_timeout(self) -> int:
        seconds: int | None = self.cleaned_data["serve_timeout"]
        return Environment().serve_timeout if seconds is None else seconds

    class Meta:
        model = Environment
        fields = [
            "setup_command",
            "setup_inputs",
            "registries",
            "tools",
            "services",
            "env",
            "serve_command",
            "serve_timeout",
            "memory_mb",
            "allow_unsandboxed",
        ]
        widgets = {
            "setup_command": _code(2),
            "setup_inputs": _code(2),
            "registries": _code(2),
            "serve_command": _code(2),
        }


class WalkthroughForm(forms.Form):
    """A named BrowserPlan."""

    name = forms.CharField(max_length=100)
    plan = forms.CharField(
        widget=_code(14),
        initial=EXAMPLE_PLAN,
        help_text="A BrowserPlan, in YAML or JSON. It may also have viewports, colorSchemes and mask.",
    )
    required = forms.BooleanField(required=False, help_text=Walkthrough._meta.get_field("required").help_text)
