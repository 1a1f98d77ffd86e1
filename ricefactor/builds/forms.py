"""The form that starts a build."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from ricefactor.repos.models import Repository


class BuildForm(forms.Form):
    """Which recipes to build. The agent is the server's own."""

    path = forms.CharField(
        label="Folder",
        initial="recipes",
        max_length=1000,
        widget=forms.TextInput({"class": "mono", "spellcheck": "false"}),
        help_text="One recipe, or a folder of recipes, from the top of the repository.",
    )
    force = forms.BooleanField(label="Also build recipes that have not changed", required=False)

    def __init__(self, repositories: QuerySet[Repository], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["repository"] = forms.ModelChoiceField(
            repositories, to_field_name="name", empty_label=None
        )
        self.order_fields(["repository"])
