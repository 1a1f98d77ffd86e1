"""The form that sets a budget."""

from django import forms
from django.http import QueryDict

from ricefactor.accounts.models import User
from ricefactor.repos.models import Repository
from ricefactor.spending.actions import MOST_USD


def key_of(holder: Repository | User) -> str:
    """Return the value that stands for a repository or a person in the form."""
    return f"{holder._meta.model_name}-{holder.pk}"


class BudgetForm(forms.Form):
    """Whose budget, and how much. An empty amount removes it."""

    holder = forms.ChoiceField()
    monthly_usd = forms.DecimalField(
        label="Dollars a month",
        required=False,
        min_value=0,
        max_value=MOST_USD,
        decimal_places=2,
        help_text="0 makes all new agent work wait. Leave it empty for no budget.",
    )

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        people = User.objects.filter(is_stand_in=False).order_by("username")
        groups: dict[str, list[Repository | User]] = {
            "Repositories": list(Repository.objects.order_by("name")),
            "People and agents' accounts": list(people),
        }
        self._holders = {key_of(each): each for group in groups.values() for each in group}
        choices = {name: {key_of(each): str(each) for each in group} for name, group in groups.items()}
        self.fields["holder"] = forms.ChoiceField(label="For", choices=choices)

    def chosen(self) -> tuple[Repository | User, float | None]:
        """Return the holder and the amount of a valid form."""
        amount = self.cleaned_data["monthly_usd"]
        return self._holders[self.cleaned_data["holder"]], None if amount is None else float(amount)
