"""The tools that drive a browser session. Their docstrings are what a model reads."""

from io import BytesIO
from typing import Any

from PIL import Image as Pillow
from pydantic import Field, ValidationError

from executor.browser import Action, explain
from ricefactor.lib.dicts import present
from ricefactor.lib.errors import Invalid
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.replies import Image, Reply
from ricefactor.mcp.summaries import summarize_session
from ricefactor.mcp.tool import Arguments, Id, RepoName
from ricefactor.screenshots import files
from ricefactor.screenshots.actions import find_screenshot
from ricefactor.sessions import actions
from ricefactor.sessions.schemas import SessionIn

#: Models scale anything larger down, and some refuse it.
_LONGEST_SIDE = 1568
_LARGEST_IMAGE = 500_000
# Metadata that replies leave out, because it repeats the screenshot or only the dashboard uses it.
_OMITTED_METADATA = ("screenshot", "target", "navigated", "scroll", "dom", "tabs")


class OpenArguments(Arguments):
    hosts: list[str] = Field(
        description='All that pages may reach, such as "localhost:3000" or "*.example.com".'
    )
    title: str = Field("", description="Tells the reviewer what the session is for.")
    repo: RepoName = ""
    browser: str = Field("", description="chromium (the default), firefox or webkit.")
    viewport: dict[str, int] | None = Field(None, description="{width, height}; by default 1280 by 720.")
    full_page: bool = Field(False, description="Picture whole pages, not only what is in view.")
    stored_secrets: list[str] | None = Field(
        None, description="Names of secrets that an admin stored. Type one as ${name}; you never see it."
    )
    login: str = Field("", description="The name of a saved login to start with.")
    phone: bool = Field(False, description="Emulate a phone.")
    scripts: bool = Field(False, description="Allow EVALUATE. Needs approval, and no secrets or login.")
    basic_auth: dict[str, str] | None = Field(None, description='{username, password: "${a stored secret}"}')


class CommandArguments(Arguments):
    id: Id
    action: str
    parameters: dict[str, Any] = Field(default_factory=dict)
    screenshot: bool = Field(True, description="False leaves the picture out of the reply.")


class CloseArguments(Arguments):
    id: Id


def browser_open(caller: Caller, arguments: OpenArguments) -> Reply:
    """Ask for a browser session that can reach only the hosts you name.

    It is active at once if an admin has allowed those hosts. Otherwise it is pending until a person
    approves it: call wait_for_decision. Reviewers see every step that you take in it.
    """
    options = present(**arguments.model_dump(exclude={"repo", "full_page"}))
    options |= {"includeDom": False, "screenshots": {"fullPage": arguments.full_page}}
    if name := arguments.repo or caller.implied_repository():
        options["repo"] = caller.repository(name).name
    try:
        wanted = SessionIn.model_validate(options)
    except ValidationError as error:
        raise Invalid("INVALID_REQUEST", explain(error)) from None
    return Reply(summarize_session(actions.open_session(caller.user, wanted)))


def browser_command(caller: Caller, arguments: CommandArguments) -> Reply:
    """Take one step in an active session. Returns a screenshot and the page's accessibility snapshot.

    Actions and their parameters:
    OPEN_PAGE {url}; GO_BACK; GO_FORWARD; RELOAD
    CLICK_ELEMENT, HOVER, CHECK, UNCHECK {selector}; INPUT_TEXT {selector, text}; PRESS_KEY {key, selector?}
    CLICK_ELEMENT also takes x, y, button and clickCount; TYPE_TEXT {selector, text} types key by key
    DRAG {selector, to}; RESIZE {width, height}; EVALUATE {script}; GET_NETWORK {url?}
    ASK_PERSON {message}, say for a sign-in; your next command waits until they hand back
    SELECT_OPTION {selector, value}; UPLOAD_FILE {selector, files: [{name, content or contentBase64}]}
    SCROLL {selector or x, y}; WAIT {selector, text, url or duration in ms}
    GET_SNAPSHOT {selector?}; GET_DOM {selector?} (HTML; give a selector if a reply was cut)
    SAVE_VARIABLE {selector, variableName}; SET_VARIABLE {variableName, value}; use one as ${name}
    NEW_TAB {url?}; SWITCH_TAB {tab}; CLOSE_TAB {tab?}
    ASSERT_TEXT {text, selector?}; ASSERT_URL {url}; ASSERT_VISIBLE, ASSERT_HIDDEN {selector}
    BATCH {steps: [{action, parameters}]} takes several steps in one call

    A selector must match one element: ref=e12 (from the latest snapshot), CSS, or a prefix: text=, label=,
    placeholder=, testid=, xpath=, role=button[name="Save"]. Any action also takes snapshot: false, frame (an
    iframe's selector; `#a >> #b` nests) and dialog: accept or dismiss. Replies report dialogs, downloads,
    console errors, failed requests and requests blocked for leaving the session's hosts.
    """
    session = actions.find_session(caller.user, arguments.id)
    command = _with_snapshot({"action": arguments.action, "parameters": arguments.parameters})
    response = actions.run_command(caller.user, session, command)
    metadata, error = response.get("metadata", {}), response.get("error")
    document = present(
        success=response["success"],
        error=error and {key: error.get(key) for key in ("code", "message", "suggestedAction", "details")},
        **{key: value for key, value in metadata.items() if key not in _OMITTED_METADATA},
        tabs=metadata["tabs"] if len(metadata.get("tabs", ())) > 1 else None,
        dom=response.get("dom"),
        screenshotId=response.get("screenshotId"),
    )
    image = None
    if arguments.screenshot and "screenshotId" in document:
        try:
            image = fitted(files.read(find_screenshot(caller.user, document["screenshotId"]).file))
        except (
            Exception
        ) as error:  # Each storage has errors of its own, and the step has happened regardless.
            document["warnings"] = [*document.get("warnings", ()), f"The screenshot cannot be shown: {error}"]
    return Reply(document, failed=not response["success"], image=image)


def browser_close(caller: Caller, arguments: CloseArguments) -> Reply:
    """Close a browser session, or withdraw a pending one. Few can be open, so close yours when done."""
    session = actions.find_session(caller.user, arguments.id)
    actions.close_session(caller.user, session)
    return Reply(summarize_session(session))


def _with_snapshot(command: Any) -> Any:
    """Make the command end with a page snapshot, unless it has `snapshot: false` or is malformed."""
    given = (command.get("parameters") or {}) if isinstance(command, dict) else None
    if not isinstance(given, dict) or given.get("snapshot") is False:
        return command
    action, steps = str(command.get("action")).upper(), given.get("steps")
    if action == Action.BATCH and isinstance(steps, list) and steps:
        return {**command, "parameters": {**given, "steps": [*steps[:-1], _with_snapshot(steps[-1])]}}
    if action in (Action.IF, Action.PARALLEL):
        return command
    return {**command, "parameters": {"snapshot": action != Action.GET_DOM, **given}}


def fitted(data: bytes) -> Image:
    """Scale an image down to the dimensions and size that models accept."""
    with Pillow.open(BytesIO(data)) as stored:
        if max(stored.size) <= _LONGEST_SIDE and len(data) <= _LARGEST_IMAGE:
            return Image(data, Pillow.MIME[str(stored.format)])
        picture = stored.convert("RGB")
    side = _LONGEST_SIDE
    while True:
        picture.thumbnail((side, side))
        picture.save(encoded := BytesIO(), "JPEG", quality=80)
        if encoded.tell() <= _LARGEST_IMAGE:
            return Image(encoded.getvalue(), "image/jpeg")
        side = side * 3 // 4
