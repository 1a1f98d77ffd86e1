"""Forms about proposals."""

from django import forms


class CommentForm(forms.Form):
    """Where a comment belongs: on the whole proposal, or on one line of the diff that had this digest."""

    digest = forms.CharField(required=False)
    path = forms.CharField(required=False, strip=False)
    side = forms.CharField()
    line = forms.IntegerField(required=False)
