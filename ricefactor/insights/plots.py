"""The geometry of the plots over time. Lengths are percentages, so that a plot fits any width."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from django.utils import dateformat, timezone

from ricefactor.insights.schemas import Insights, IntervalCounts

_DATE_FORMATS = {"day": "j M", "week": "j M", "month": "M Y", "year": "Y"}
#: The part of an interval's width that its column fills.
_FILLED = 0.72


@dataclass(frozen=True)
class Segment:
    """One figure's part of a column. `y` is measured from the top."""

    figure: str
    y: float
    height: float


@dataclass(frozen=True)
class Column:
    """One interval's figures, stacked."""

    label: str
    interval: IntervalCounts
    x: float
    width: float
    segments: list[Segment]


@dataclass(frozen=True)
class Plot:
    """Columns over time. `ticks` are the values at the top, the middle and the bottom."""

    columns: list[Column]
    ticks: tuple[float, float, float]

    @property
    def labels(self) -> list[str]:
        """The dates under the two ends."""
        return list(dict.fromkeys(column.label for column in self.columns[:1] + self.columns[-1:]))


def changes_plot(insights: Insights) -> Plot:
    """Stack each interval's changes by what became of them."""
    return _plot(
        insights, 2, lambda each: {"landed": each.landed, "open": each.open, "dropped": each.dropped}
    )


def cost_plot(insights: Insights) -> Plot:
    """Show each interval's cost."""
    return _plot(insights, 0.02, lambda each: {"cost": each.cost_usd})


def _plot(insights: Insights, least_top: float, values: Callable[[IntervalCounts], dict[str, float]]) -> Plot:
    top = _round_up(max([least_top, *(sum(values(each).values()) for each in insights.intervals)]))
    step, columns = 100 / max(len(insights.intervals), 1), []
    for number, interval in enumerate(insights.intervals):
        segments, y = [], 100.0
        for figure, value in values(interval).items():
            if height := 100 * value / top:
                y -= height
                segments.append(Segment(figure, y, height))
        label = dateformat.format(timezone.localtime(interval.since), _DATE_FORMATS[insights.unit])
        columns.append(Column(label, interval, step * (number + (1 - _FILLED) / 2), step * _FILLED, segments))
    return Plot(columns, (top, top / 2, 0))


def _round_up(value: float) -> float:
    """Return the next round number whose half is round too."""
    power = 10.0 ** math.floor(math.log10(value))
    return next((factor * power for factor in (1, 2, 4, 6, 8) if factor * power >= value), 10 * power)
