"""Every action: its parameters, and how it reads to a reviewer.

To add one, give it a row here, and write a function of the same name. See `processor.HANDLERS`.
"""

from enum import StrEnum
from typing import Self

_ELEMENT = "selector frame?"
_SCOPE = "selector? frame?"
# The parameters that every action takes, and those of every action that works on a page itself.
_ALWAYS = "tab includeDom maxDomLength"
_ON_A_PAGE = "timeout dialog promptText snapshot"


class Action(StrEnum):
    """What a command does. In a row's parameters, `a|b` is met by either and `a?` is optional."""

    parameters: str
    sentence: str

    def __new__(cls, name: str, parameters: str = "", sentence: str = "") -> Self:
        action = str.__new__(cls, name)
        action._value_, action.parameters, action.sentence = name, parameters, sentence
        return action

    OPEN_PAGE = "OPEN_PAGE", "url", "Open {url}"
    CLICK_ELEMENT = "CLICK_ELEMENT", "selector|x selector|y frame? button? clickCount?", "{click} {spot}"
    INPUT_TEXT = "INPUT_TEXT", f"{_ELEMENT} text", "Type “{text}” into {selector}"
    TYPE_TEXT = "TYPE_TEXT", f"{_SCOPE} text", "Type “{text}” key by key into {scope}"
    DRAG = "DRAG", f"{_ELEMENT} to", "Drag {selector} to {to}"
    SAVE_VARIABLE = (
        "SAVE_VARIABLE",
        f"{_ELEMENT} variableName attribute?",
        "Save the {source} of {selector} as {variable_name}",
    )
    GET_DOM = "GET_DOM", _SCOPE, "Read {scope}"
    GET_SNAPSHOT = "GET_SNAPSHOT", _SCOPE, "Read the accessibility snapshot of {scope}"
    GET_NETWORK = "GET_NETWORK", "url?", "List the requests{which}"
    SET_VARIABLE = "SET_VARIABLE", "variableName value", "Set {variable_name} to “{value}”"
    PRESS_KEY = "PRESS_KEY", f"{_SCOPE} key", "Press {key} on {scope}"
    HOVER = "HOVER", _ELEMENT, "Hover over {selector}"
    SELECT_OPTION = "SELECT_OPTION", f"{_ELEMENT} value|values", "Choose “{choices}” in {selector}"
    CHECK = "CHECK", _ELEMENT, "Tick {selector}"
    UNCHECK = "UNCHECK", _ELEMENT, "Untick {selector}"
    UPLOAD_FILE = "UPLOAD_FILE", f"{_ELEMENT} files", "Upload {uploads} to {selector}"
    SCROLL = "SCROLL", "selector|x|y frame?", "Scroll {scrolling}"
    RESIZE = "RESIZE", "width height", "Resize the window to {width} by {height}"
    EVALUATE = "EVALUATE", "script", "Run this script in the page: {script}"
    ASK_PERSON = "ASK_PERSON", "message", "Ask a person to take over: “{message}”"
    WAIT = "WAIT", "selector|text|url|duration frame? exact?", "Wait {waiting}"
    GO_BACK = "GO_BACK", "", "Go back"
    GO_FORWARD = "GO_FORWARD", "", "Go forward"
    RELOAD = "RELOAD", "", "Reload the page"
    NEW_TAB = "NEW_TAB", "url?", "Open a new tab at {address}"
    SWITCH_TAB = "SWITCH_TAB", "tab", "Switch to tab {tab}"
    CLOSE_TAB = "CLOSE_TAB", "", "Close the tab"
    ASSERT_TEXT = "ASSERT_TEXT", f"{_SCOPE} text exact?", "Check that {scope} {reads} “{text}”"
    ASSERT_URL = "ASSERT_URL", "url exact?", "Check that the address {matches} {url}"
    ASSERT_VISIBLE = "ASSERT_VISIBLE", _ELEMENT, "Check that {selector} is visible"
    ASSERT_HIDDEN = "ASSERT_HIDDEN", _ELEMENT, "Check that {selector} is not visible"
    ASSERT_SCREENSHOT = (
        "ASSERT_SCREENSHOT",
        "baseline threshold?",
        "Check that the page differs from the baseline {baseline} by at most {share}",
    )
    IF = "IF", "condition then|else", "{question}"
    BATCH = "BATCH", "steps", "Do in order"
    PARALLEL = "PARALLEL", "steps", "Do at the same time, each in its own tab"

    @property
    def holds_steps(self) -> bool:
        """Whether it is made of other commands."""
        return self in (Action.IF, Action.BATCH, Action.PARALLEL)

    @property
    def needs(self) -> list[list[str]]:
        """A command needs one parameter from each of these lists."""
        return [word.split("|") for word in self.parameters.split() if not word.endswith("?")]

    @property
    def takes(self) -> set[str]:
        """The parameters that it uses."""
        words = f"{self.parameters} {_ALWAYS} {'' if self.holds_steps else _ON_A_PAGE}"
        return set(words.replace("|", " ").replace("?", "").split())
