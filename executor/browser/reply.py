"""Puts a step's reply together. Everything that leaves a session passes through here, and is redacted."""

from dataclasses import replace
from typing import Any

from executor.browser.commands import Action, Command
from executor.browser.config import MAX_DOM_LENGTH
from executor.browser.errors import BrowserError, StandardError
from executor.browser.observation import Observation
from executor.browser.passwords import names_secret
from executor.browser.results import CommandResponse, StepResult
from executor.browser.session import Session
from executor.browser.step import StepContext
from executor.browser.survey import Survey
from executor.browser.variables import escape

MAX_SNAPSHOT_LENGTH = 200_000
_TYPING = (Action.INPUT_TEXT, Action.TYPE_TEXT)


def step_result(
    step: StepContext, seen: Observation, error: BrowserError | None, *, navigated: bool
) -> StepResult:
    """Build the result of a step that reached the page."""
    session, shot = step.session, seen.screenshot
    dom = session.redactor.excerpt(seen.page.get("html", ""), MAX_DOM_LENGTH)
    shown, dom_facts = _shown_dom(step, dom, seen.page.get("length", 0))
    if seen.screenshot_error:
        session.events.warn(seen.screenshot_error.message)
        step.metadata["screenshotError"] = seen.screenshot_error.standard().to_json()
    if step.target:
        step.metadata["target"] = step.target
    _bound_snapshot(step)
    metadata = {
        **session.redactor.data(step.metadata),
        "url": session.redactor.text(step.page.url),
        "title": session.redactor.excerpt(seen.page.get("title", ""), 300),
        "navigated": navigated,
        "scroll": {"x": seen.page.get("x", 0), "y": seen.page.get("y", 0)},
        "dom": dom_facts,
        **({"screenshot": shot.metadata()} if shot else {}),
        **_tabs_and_events(session),
    }
    response = CommandResponse(
        success=error is None,
        dom=shown,
        screenshot_id=shot.id if shot else "",
        error=_redacted(session, error.standard()) if error else None,
        metadata=metadata,
    )
    return StepResult(
        replayable(session, step.command, step.lasting_selector, reached=error is None), response, shot, dom
    )


def bare_result(session: Session, command: Command, error: BrowserError) -> StepResult:
    """Build the result of a step that failed before it reached a page."""
    response = CommandResponse(
        success=False, error=_redacted(session, error.standard()), metadata=_tabs_and_events(session)
    )
    return StepResult(replayable(session, command), response)


def replayable(
    session: Session, command: Command, selector: str | None = None, *, reached: bool = False
) -> Command:
    """Return `command` as it may be stored: with a lasting selector, and no secret spelled out.

    Unless it `reached` its field, only its selector tells whether it was to type a password.
    """
    if not reached:
        for step in command.walk():
            if step.action in _TYPING and names_secret(step.parameters.selector or ""):
                session.typed_passwords.note(step.parameters.text)
    if selector:
        command = command.replace(parameters=command.parameters.replace(selector=escape(selector)))
    if not (session.config.secrets or session.typed_passwords):
        return command
    data = session.typed_passwords.hidden(_by_name(command.to_json(), session.config.secrets))
    return Command.model_validate(data)


def redacted_survey(session: Session, survey: Survey) -> Survey:
    """Hide the secrets in a survey's words. Its pictures were painted over when they were taken."""
    redactor = session.redactor
    if not redactor:
        return survey
    texts = redactor.each([item.text for item in survey.items.values()])
    items = {
        path: item._replace(text=text) for (path, item), text in zip(survey.items.items(), texts, strict=True)
    }
    words: dict[str, Any] = {name: redactor.data(value) for name, value in vars(survey).items()}
    words["items"] = items
    return replace(survey, **words)


def _by_name(data: Any, secrets: dict[str, str], key: str = "") -> Any:
    if isinstance(data, dict):
        return {name: _by_name(value, secrets, name) for name, value in data.items()}
    if isinstance(data, list):
        return [_by_name(value, secrets, key) for value in data]
    if key in ("url", "selector", "text", "value", "values", "promptText", "description", "content"):
        for name, secret in secrets.items():
            reference = f"${{{name}}}"
            data = reference.join(part.replace(secret, reference) for part in data.split(reference))
    return data


def _tabs_and_events(session: Session) -> dict[str, Any]:
    return {"tabs": session.redactor.data(session.tabs.listing()), **session.events.drain()}


def _redacted(session: Session, error: StandardError) -> StandardError:
    return error.replace(
        message=session.redactor.excerpt(error.message, 4000),
        details=session.redactor.data(error.details),
        cause=error.cause and _redacted(session, error.cause),
    )


def _shown_dom(step: StepContext, dom: str, length: int) -> tuple[str, dict[str, Any]]:
    given, config = step.given, step.session.config
    if step.fragment is not None:
        dom, length = step.session.redactor.excerpt(step.fragment, MAX_DOM_LENGTH), len(step.fragment)
    usual = {Action.GET_DOM: True, Action.GET_SNAPSHOT: False}.get(step.command.action, config.include_dom)
    limit = config.max_dom_length if given.max_dom_length is None else given.max_dom_length
    shown = dom[:limit] if (usual if given.include_dom is None else given.include_dom) else ""
    return shown, {"length": length, "truncated": len(shown) < len(dom) or length > MAX_DOM_LENGTH}


def _bound_snapshot(step: StepContext) -> None:
    snapshot = step.metadata.get("snapshot", "")
    if len(snapshot) > MAX_SNAPSHOT_LENGTH:
        step.metadata["snapshot"] = step.session.redactor.excerpt(snapshot, MAX_SNAPSHOT_LENGTH)
        step.session.events.warn("The snapshot was cut; give GET_SNAPSHOT a selector to read a part")
