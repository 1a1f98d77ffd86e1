"""Where things go in the two pictures of a build: its graph, and a recipe's timeline."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass

from recipes import RecipeReport, Stage, groups

WIDTH, HEIGHT = 208, 56
_GAP_X, _GAP_Y, _MARGIN = 56, 16, 16


@dataclass(frozen=True)
class Node:
    """A recipe's box."""

    report: RecipeReport
    x: int
    y: int

    @property
    def caption(self) -> str:
        """What the recipe is doing, or how it ended."""
        stages, status = self.report.stages, self.report.status
        if status == "running" and stages:
            return stages[-1].name
        return f"failed at {stages[-1].name}" if status == "failed" and stages else status


@dataclass(frozen=True)
class Graph:
    """Recipes in columns, each to the right of what it depends on."""

    nodes: list[Node]
    edges: list[str]  # SVG paths.
    width: int
    height: int


@dataclass(frozen=True)
class Bar:
    """A stage, with its start and length as percentages of the whole timeline."""

    stage: Stage
    seconds: float
    start: str
    length: str


def draw_graph(reports: Sequence[RecipeReport]) -> Graph:
    """An edge that a path of two others implies is left out."""
    by_name = {report.name: report for report in reports}
    needs = {
        name: [each for each in report.dependencies if each in by_name] for name, report in by_name.items()
    }
    nodes = {
        name: Node(by_name[name], _MARGIN + column * (WIDTH + _GAP_X), _MARGIN + row * (HEIGHT + _GAP_Y))
        for column, group in enumerate(groups(needs))
        for row, name in enumerate(group)
    }
    edges = [
        _edge(nodes[source], nodes[name])
        for name, sources in needs.items()
        for source in sources
        if not any(source in needs[other] for other in sources)
    ]
    width = max((node.x for node in nodes.values()), default=0) + WIDTH + _MARGIN
    height = max((node.y for node in nodes.values()), default=0) + HEIGHT + _MARGIN
    return Graph(list(nodes.values()), edges, width, height)


def draw_timeline(stages: Sequence[Stage]) -> list[Bar]:
    """Stages are laid end to end, so the pause before a resume takes no room."""
    lengths = [
        time.time() - stage.started if stage.status == "running" else stage.seconds for stage in stages
    ]
    total, elapsed, bars = sum(lengths) or 1, 0.0, []
    for stage, seconds in zip(stages, lengths, strict=True):
        start, length = min(100 * elapsed / total, 99), max(100 * seconds / total, 1)
        bars.append(Bar(stage, seconds, f"{start:.1f}%", f"{length:.1f}%"))
        elapsed += seconds
    return bars


def _edge(source: Node, target: Node) -> str:
    """An edge that skips a column runs through it in the gap between two rows."""
    points = [(source.x + WIDTH, source.y + HEIGHT // 2), (target.x - 6, target.y + HEIGHT // 2)]
    if target.x - source.x > WIDTH + _GAP_X:
        lane = source.y + HEIGHT + _GAP_Y // 2 if target.y >= source.y else source.y - _GAP_Y // 2
        points[1:1] = [(source.x + WIDTH + _GAP_X, lane), (target.x - _GAP_X, lane)]
    curves = (
        f"C{(x + next_x) // 2} {y} {(x + next_x) // 2} {next_y} {next_x} {next_y}"
        for (x, y), (next_x, next_y) in itertools.pairwise(points)
    )
    return f"M{points[0][0]} {points[0][1]}{''.join(curves)}"
