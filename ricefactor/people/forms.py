"""Forms for tokens and people. Permissions are checked by the actions, not here."""

from django import forms
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.forms import AuthenticationForm
from django.http import QueryDict

from ricefactor.accounts.models import Role, User
from ricefactor.people.models import Provider
from ricefactor.repos.models import Repository

_PEOPLE = [(Role.REVIEWER, "Reviewer: proposes and decides"), (Role.ADMIN, "Admin: also manages everything")]


def _repositories_field(help_text: str) -> forms.ModelMultipleChoiceField[Repository]:
    return forms.ModelMultipleChoiceField(
        Repository.objects.all(), required=False, widget=forms.CheckboxSelectMultiple, help_text=help_text
    )


class SignInForm(AuthenticationForm):
    """The password form. It refuses a user whose confirmation by single sign-on has expired."""

    def confirm_login_allowed(self, user: AbstractBaseUser) -> None:
        if not (isinstance(user, User) and user.may_sign_in):
            raise forms.ValidationError("Your password is paused until you sign in by single sign-on again.")


class TokenForm(forms.Form):
    """An admin makes tokens for agents or for themselves; anyone else only for themselves."""

    name = forms.CharField(max_length=150, widget=forms.TextInput({"placeholder": "Claude Code"}))
    acts_as = forms.ChoiceField(
        choices=[
            ("agent", "An agent of that name: proposes, never approves"),
            ("self", "You, with your role"),
        ],
        initial="agent",
        widget=forms.RadioSelect,
    )
    repositories = _repositories_field("Tick none to allow all that its user can reach.")

    def __init__(self, user: User, data: QueryDict | None = None) -> None:
        super().__init__(data)
        choice = self.fields["repositories"]
        assert isinstance(choice, forms.ModelMultipleChoiceField)
        choice.queryset = Repository.objects.visible_to(user)
        if not user.is_admin:
            del self.fields["acts_as"]


class InvitationForm(forms.Form):
    username = forms.CharField(max_length=150)
    email = forms.EmailField(required=False, help_text="Optional, for notifications.")
    role = forms.ChoiceField(choices=_PEOPLE, initial=Role.REVIEWER, widget=forms.RadioSelect)
    repositories = _repositories_field("Tick none to give access to all, present and future.")


class PersonForm(forms.Form):
    role = forms.ChoiceField(choices=_PEOPLE, widget=forms.RadioSelect)
    all_repositories = forms.BooleanField(required=False, label="Access to all repositories")
    is_active = forms.BooleanField(
        required=False,
        label="Active",
        help_text="A deactivated user cannot sign in, and their tokens stop working.",
    )
    make_local = forms.BooleanField(
        required=False,
        label="Make this a local account",
        help_text="Single sign-on then no longer decides its access. This cannot be undone.",
    )

    def __init__(self, user: User, data: QueryDict | None) -> None:
        initial = {name: getattr(user, name) for name in ("role", "all_repositories", "is_active")}
        super().__init__(data, initial=initial)
        if not user.confirmed_at:
            del self.fields["make_local"]
        if not user.can_review:
            self.fields["role"] = forms.CharField(widget=forms.HiddenInput)


class LinkForm(forms.Form):
    """Whose a forge account is: a user's name, `NOBODY`, or empty for unknown."""

    #: No user's name can have brackets.
    NOBODY = "(nobody)"

    user = forms.CharField(max_length=150, required=False)


class ProviderForm(forms.ModelForm[Provider]):
    secret = forms.CharField(
        label="Client secret",
        required=False,
        max_length=2000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted. Leave it empty to keep the stored one.",
    )

    class Meta:
        model = Provider
        fields = [
            "name",
            "issuer",
            "client_id",
            "secret",
            "scopes",
            "reviewers",
            "admins",
            "all_repositories",
            "is_active",
        ]
        help_texts = {
            "is_active": "Switching it off, or changing the issuer, deactivates everyone who joined this way."
        }
        widgets = {name: forms.Textarea({"rows": 3, "class": "mono"}) for name in ("reviewers", "admins")}
