"""The form that starts a build."""

from django import forms

from ricefactor.repos.forms import RepositoryChoiceForm


class BuildForm(RepositoryChoiceForm):
    """Which recipes to build. The agent is the server's own."""

    path = forms.CharField(
        label="Folder",
        initial="recipes",
        max_length=1000,
        widget=forms.TextInput({"class": "mono", "spellcheck": "false"}),
        help_text="One recipe, or a folder of recipes, from the top of the repository.",
    )
    force = forms.BooleanField(label="Also build recipes that have not changed", required=False)
