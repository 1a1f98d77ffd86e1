"""Which repositories and which period the figures are about."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple, Self

from django.db.models import Q
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.lib.errors import Invalid
from ricefactor.repos.actions import find_repository
from ricefactor.repos.models import Repository

#: Without `since`, the period is this many days long.
DEFAULT_DAYS = 30
_YEARS = range(1970, 3000)
#: The unit of a plot's bars, and the most days that it is used for. Longer periods are shown by year.
_UNITS = {"day": 62, "week": 7 * 60, "month": 30 * 60}


class Interval(NamedTuple):
    """The time from `since` up to, but not including, `until`."""

    since: datetime
    until: datetime


@dataclass(frozen=True)
class Scope:
    """The repositories and the period of a request. Every query of this app starts with `covers`."""

    repository_ids: list[int]
    since: datetime
    #: None if the period has no end.
    until: datetime | None
    now: datetime

    @classmethod
    def read(cls, user: User, repo: str, since: str, until: str) -> Self:
        """Read a request's parameters. Without `repo`, it covers every repository that the user may see."""
        if repo:
            ids = [find_repository(user, repo).pk]
        else:
            ids = list(Repository.objects.visible_to(user).values_list("pk", flat=True))
        now = timezone.now()
        end = _parse("until", until, day_offset=1) if until else None
        last_day = timezone.localdate(end - timedelta.resolution if end else now)
        start = _parse("since", since) if since else midnight(last_day - timedelta(days=DEFAULT_DAYS - 1))
        if end and end <= start:
            raise Invalid("INVALID_REQUEST", "until: the period must end after it starts.")
        return cls(ids, start, end, now)

    def covers(self, time_field: str = "created_at") -> Q:
        """Return a filter for the rows of these repositories whose `time_field` is in the period."""
        found = Q(repository__in=self.repository_ids, **{f"{time_field}__gte": self.since})
        return found & Q(**{f"{time_field}__lt": self.until}) if self.until else found

    @property
    def last_day(self) -> date:
        """The period's last day, or today if it has no end."""
        end = self.until - timedelta.resolution if self.until else max(self.now, self.since)
        return timezone.localdate(end)

    @property
    def unit(self) -> str:
        """What one bar of a plot stands for: day, week, month or year."""
        days = (min(self.until or self.now, self.now) - self.since).days
        return next((unit for unit, most in _UNITS.items() if days < most), "year")

    def intervals(self) -> list[Interval]:
        """Split the period, as far as it has begun, into calendar units. The outer two may be cut short."""
        found, start, unit = [], self.since, self.unit
        while start <= self.now and start != self.until:
            end = midnight(_next_start(timezone.localdate(start), unit))
            found.append(Interval(start, min(end, self.until or end)))
            start = found[-1].until
        return found


def midnight(day: date) -> datetime:
    """Return the start of a day in the installation's time zone."""
    return timezone.make_aware(datetime.combine(day, time()))


def _next_start(day: date, unit: str) -> date:
    if unit == "day":
        return day + timedelta(days=1)
    if unit == "week":
        return day + timedelta(days=7 - day.weekday())
    if unit == "month":
        return (day.replace(day=1) + timedelta(days=31)).replace(day=1)
    return date(day.year + 1, 1, 1)


def _parse(name: str, text: str, day_offset: int = 0) -> datetime:
    """Read an ISO 8601 time, or a date, which stands for the start of the day `day_offset` days later."""
    # A "+" that was not escaped in the URL arrives as a space.
    text = re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d\Z)", r"\1+", text.strip().upper())
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise Invalid(
            "INVALID_REQUEST",
            f"{name}: give a date such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z, "
            f"in the years {_YEARS[0]} to {_YEARS[-1]}.",
        )
    if len(text) <= len("2026-03-01"):
        return midnight(moment.date() + timedelta(days=day_offset))
    return moment if moment.tzinfo else timezone.make_aware(moment)
