"""The forms of the gallery's pages."""

from django import forms

from executor.browser import DEFAULT_THRESHOLD, Region


class DatesForm(forms.Form):
    """The gallery's date range. A date that cannot be read filters nothing."""

    since = forms.DateField(required=False)
    until = forms.DateField(required=False)


class ThresholdForm(forms.Form):
    """How much of the page may differ, in per cent."""

    threshold = forms.FloatField(min_value=0, max_value=100)

    def percentage(self) -> float:
        """The chosen threshold, or else the one that plans use."""
        return float(self.cleaned_data["threshold"]) if self.is_valid() else 100 * DEFAULT_THRESHOLD


class AnnotationForm(forms.Form):
    text = forms.CharField()
    x = forms.IntegerField()
    y = forms.IntegerField()
    width = forms.IntegerField()
    height = forms.IntegerField()

    def area(self) -> Region:
        return Region(**{name: self.cleaned_data[name] for name in Region.model_fields})
