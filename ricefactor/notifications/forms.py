"""The form of the Notifications page."""

from django import forms

from ricefactor.notifications.models import EmailPreference


class EmailForm(forms.ModelForm[EmailPreference]):
    """A person's address, and what to send to it."""

    email = forms.EmailField(
        label="Your email address", required=False, max_length=254, help_text="Leave it empty for no email."
    )

    class Meta:
        model = EmailPreference
        fields = ["email", "on_waiting", "on_decided", "on_failed"]
        help_texts = {
            "on_waiting": "In any repository that you have access to.",
            "on_decided": "If you proposed it, reviewed it or commented on it.",
            "on_failed": "If you took part in it. Admins hear of every failure.",
        }
