"""Form fields for a policy's durations, lists of globs, and path owners."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from django import forms
from django.http import QueryDict

from executor.text import counted, lines_of, storable
from ricefactor.approvals.policy import parse_lifetime
from ricefactor.policies.edits import PathRules, rows_of, rules_of

MOST_OWNER_RULES = 200
_LONGEST_GLOB = 300


class LifetimeField(forms.CharField):
    """A number of seconds that is typed and shown in words, such as "8 hours"."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, float):
            return value
        parts = []
        for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
            amount, value = divmod(value, length)
            if amount:
                parts.append(counted(int(amount), unit).replace(",", ""))
        if value:
            parts.append(f"{value:f}".rstrip("0").rstrip(".") + " s")
        return " ".join(parts)

    def clean(self, value: Any) -> float | None:
        text = super().clean(value)
        return parse_lifetime(text).total_seconds() if text else None


class GlobsField(forms.CharField):
    """A list of globs, one a line."""

    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false"})
        super().__init__(required=False, widget=widget, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return lines_of(super().clean(value))


class _OwnerRows(forms.Widget):
    """Reads the rows that `policies/owners.html` draws."""

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> list[tuple[str, str]]:
        assert isinstance(data, QueryDict)
        rows = zip_longest(data.getlist("owned_paths"), data.getlist("owners"), fillvalue="")
        return [(glob.strip(), people.strip()) for glob, people in rows if glob.strip() or people.strip()]


class OwnersField(forms.Field):
    """Rows of a glob and the people who own it. Empty rows are left out."""

    widget = _OwnerRows

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return [(glob, ", ".join(people)) for glob, people in rows_of(value)]
        return value

    def clean(self, value: Any) -> PathRules:
        if len(value) > MOST_OWNER_RULES:
            raise forms.ValidationError(f"This page takes up to {MOST_OWNER_RULES} rules.")
        rows = [(glob, people.replace(",", " ").split()) for glob, people in value]
        for glob, people in rows:
            if not glob:
                raise forms.ValidationError(f"Give the files of {storable(', '.join(people), 80)}.")
            if len(glob) > _LONGEST_GLOB:
                raise forms.ValidationError(f"A glob may have up to {_LONGEST_GLOB} characters.")
            if not people:
                raise forms.ValidationError(f"Name an owner of {storable(glob)}, or remove the row.")
        return rules_of(rows)
