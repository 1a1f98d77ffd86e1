"""The forms for email choices and for webhooks."""

from contextlib import suppress
from typing import Any

from django import forms

from ricefactor.lib.errors import Refusal
from ricefactor.notifications.models import EmailPreference, Webhook, validate_address


class WebhookForm(forms.ModelForm[Webhook]):
    """Edits a webhook's address as plain text. The admin adds the other fields."""

    url = forms.CharField(
        label="URL",
        max_length=2000,
        validators=[validate_address],
        help_text="A Slack incoming webhook, or anything that takes a POST of JSON.",
        widget=forms.TextInput({"class": "vTextField"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with suppress(Refusal):  # A new webhook has no address, and an unreadable one must be entered again.
            self.initial["url"] = self.instance.url

    def save(self, commit: bool = True) -> Webhook:
        self.instance.url = self.cleaned_data["url"]
        return super().save(commit)


class EmailForm(forms.ModelForm[EmailPreference]):
    """A person's address, and what to send to it."""

    email = forms.EmailField(
        label="Your email address", required=False, max_length=254, help_text="Leave it empty for no email."
    )

    class Meta:
        model = EmailPreference
        fields = ["email", "on_waiting", "on_decided", "on_failed"]
        help_texts = {
            "on_waiting": "Only when it needs you: a decision, a question or a call for help.",
            "on_decided": "If you proposed it, reviewed it or commented on it.",
            "on_failed": "If you proposed, approved or started it, or it is assigned to you.",
        }
