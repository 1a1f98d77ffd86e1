"""The form that registers a repository."""

from django import forms


class RepositoryForm(forms.Form):
    """`add_repository` makes the real checks."""

    name = forms.CharField(max_length=100, help_text="Agents and the API refer to it by this name.")
    path = forms.CharField(
        widget=forms.TextInput({"class": "mono", "placeholder": "/srv/code/shop"}),
        help_text="The top folder of a git working tree on the server. Approved changes are written there.",
    )
