"""Commands as sentences, for reviewers, timelines and logs."""

from dataclasses import dataclass

from executor.browser.commands import Action, Command, Parameters

DEFAULT_THRESHOLD = 0.001
"""The share of pixels that may differ from a baseline unless a step says otherwise."""

_SENTENCES = {
    Action.OPEN_PAGE: "Open {url}",
    Action.CLICK_ELEMENT: "Click {selector}",
    Action.INPUT_TEXT: "Type “{text}” into {selector}",
    Action.SAVE_VARIABLE: "Save the {source} of {selector} as {variable_name}",
    Action.GET_DOM: "Read {scope}",
    Action.GET_SNAPSHOT: "Read the accessibility snapshot of {scope}",
    Action.SET_VARIABLE: "Set {variable_name} to “{value}”",
    Action.PRESS_KEY: "Press {key} on {scope}",
    Action.HOVER: "Hover over {selector}",
    Action.SELECT_OPTION: "Choose “{choices}” in {selector}",
    Action.CHECK: "Tick {selector}",
    Action.UNCHECK: "Untick {selector}",
    Action.UPLOAD_FILE: "Upload {uploads} to {selector}",
    Action.GO_BACK: "Go back",
    Action.GO_FORWARD: "Go forward",
    Action.RELOAD: "Reload the page",
    Action.NEW_TAB: "Open a new tab at {address}",
    Action.SWITCH_TAB: "Switch to tab {tab}",
    Action.CLOSE_TAB: "Close the tab",
    Action.ASSERT_TEXT: "Check that {scope} {reads} “{text}”",
    Action.ASSERT_URL: "Check that the address {matches} {url}",
    Action.ASSERT_VISIBLE: "Check that {selector} is visible",
    Action.ASSERT_HIDDEN: "Check that {selector} is not visible",
    Action.ASSERT_SCREENSHOT: "Check that the page differs from the baseline {baseline} by at most {share}",
    Action.BATCH: "Do in order",
    Action.PARALLEL: "Do at the same time, each in its own tab",
}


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
    if command.action is Action.IF and given.condition:
        return describe(given.condition).replace("Check that", "If", 1)
    if command.action is Action.WAIT:
        return _waiting(given)
    if command.action is Action.SCROLL:
        if given.x is None and given.y is None:
            return f"Scroll to {given.selector}"
        return f"Scroll {given.selector or 'the page'} by {given.x or 0} px across and {given.y or 0} px down"
    return _SENTENCES[command.action].format(
        **dict(given),
        scope=given.selector or "the page",
        source=f"{given.attribute} attribute" if given.attribute else "text",
        choices="”, “".join(given.values or [given.value or ""]),
        uploads=", ".join(f"{file.name} ({len(file.data):,} bytes)" for file in given.files or []),
        address=given.url or "a blank page",
        reads="reads exactly" if given.exact else "shows",
        matches="is" if given.exact else "contains",
        share=f"{100 * (DEFAULT_THRESHOLD if given.threshold is None else given.threshold):g}%",
    )


def _waiting(given: Parameters) -> str:
    parts = [f"{given.duration} ms"] if given.duration is not None else []
    if given.url is not None:
        parts.append(f"until the address contains {given.url}")
    if given.text is not None:
        parts.append(f"until {given.selector or 'the page'} shows “{given.text}”")
    elif given.selector:
        parts.append(f"until {given.selector} is visible")
    return f"Wait {', then '.join(parts)}"


def _qualifiers(command: Command) -> str:
    given = command.parameters
    parts = [
        given.frame and f" in the frame {given.frame}",
        given.tab is not None and command.action is not Action.SWITCH_TAB and f" (tab {given.tab})",
        given.dialog and f", and {given.dialog} any dialog",
        given.prompt_text is not None and f", answering a prompt with “{given.prompt_text}”",
    ]
    return "".join(part for part in parts if part)
