"""Commands as sentences, for reviewers, timelines and logs."""

from dataclasses import dataclass

from executor.browser.commands import Action, Command, Parameters

DEFAULT_THRESHOLD = 0.001
"""The share of pixels that may differ from a baseline unless a step says otherwise."""


@dataclass(frozen=True)
class Line:
    """One line of an outline. `command` is None for a heading such as "Otherwise"."""

    number: str
    depth: int
    text: str
    command: Command | None


def describe(command: Command) -> str:
    """Say what `command` does, with its variables unexpanded."""
    return _sentence(command) + _qualifiers(command)


def outline(steps: list[Command], prefix: str = "", first: int = 1) -> list[Line]:
    """Number and describe `steps` and the steps inside them."""
    lines = []
    depth = prefix.count(".")
    for position, step in enumerate(steps, first):
        number = f"{prefix}{position}"
        inner = [*(step.parameters.steps or []), *(step.parameters.then or [])]
        lines += [Line(number, depth, describe(step), step), *outline(inner, f"{number}.")]
        if otherwise := step.parameters.otherwise:
            lines += [Line("", depth, "Otherwise", None), *outline(otherwise, f"{number}.", len(inner) + 1)]
    return lines


def _sentence(command: Command) -> str:
    given = command.parameters
    return command.action.sentence.format(
        **dict(given),
        scope=given.selector or "the page",
        click=_click(given),
        spot=_spot(given),
        scrolling=_scrolling(given),
        waiting=_waiting(given),
        question=describe(given.condition).replace("Check that", "If", 1) if given.condition else "",
        which=f" whose address contains {given.url}" if given.url else " that pages have made",
        source=f"{given.attribute} attribute" if given.attribute else "text",
        choices="”, “".join(given.values or [given.value or ""]),
        uploads=", ".join(f"{file.name} ({len(file.data):,} bytes)" for file in given.files or []),
        address=given.url or "a blank page",
        reads="reads exactly" if given.exact else "shows",
        matches="is" if given.exact else "contains",
        share=f"{100 * (DEFAULT_THRESHOLD if given.threshold is None else given.threshold):g}%",
    )


def _click(given: Parameters) -> str:
    times = {2: "double-", 3: "triple-"}.get(given.click_count or 1, "")
    return f"{times}{'' if given.button in (None, 'left') else f'{given.button}-'}click".capitalize()


def _spot(given: Parameters) -> str:
    position = "" if given.x is None else f" at {given.x}, {given.y}"
    return f"{given.selector or 'the window'}{position}"


def _scrolling(given: Parameters) -> str:
    if given.x is None and given.y is None:
        return f"to {given.selector}"
    return f"{given.selector or 'the page'} by {given.x or 0} px across and {given.y or 0} px down"


def _waiting(given: Parameters) -> str:
    parts = [f"{given.duration} ms"] if given.duration is not None else []
    if given.url is not None:
        parts.append(f"until the address contains {given.url}")
    if given.text is not None:
        parts.append(f"until {given.selector or 'the page'} shows “{given.text}”")
    elif given.selector:
        parts.append(f"until {given.selector} is visible")
    return ", then ".join(parts)


def _qualifiers(command: Command) -> str:
    given = command.parameters
    parts = [
        given.frame and f" in the frame {given.frame}",
        given.tab is not None and command.action is not Action.SWITCH_TAB and f" (tab {given.tab})",
        given.dialog and f", and {given.dialog} any dialog",
        given.prompt_text is not None and f", answering a prompt with “{given.prompt_text}”",
    ]
    return "".join(part for part in parts if part)
