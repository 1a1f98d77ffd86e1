"""Forms that register a repository, or choose one."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from ricefactor.repos.models import Repository


class RepositoryForm(forms.Form):
    """`add_repository` makes the real checks."""

    name = forms.CharField(max_length=100, help_text="Agents and the API refer to it by this name.")
    path = forms.CharField(
        widget=forms.TextInput({"class": "mono", "placeholder": "/srv/code/shop"}),
        help_text="The top folder of a git working tree on the server. Approved changes are written there.",
    )


class RepositoryChoiceForm(forms.Form):
    """A base for forms whose first field chooses one of `repositories`."""

    def __init__(self, repositories: QuerySet[Repository], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["repository"] = forms.ModelChoiceField(
            repositories, to_field_name="name", empty_label=None
        )
        self.order_fields(["repository"])
