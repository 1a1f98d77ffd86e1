"""Deciding whether a step of a walkthrough showed the app or a failure, with or without a base."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import urldefrag

from PIL import Image

from executor.browser.commands import Action
from executor.browser.results import StepResult
from executor.checks.walk import Visit

#: The address of the page that Chromium shows when it gets no answer.
_BROWSER_ERROR_PAGE = "chrome-error:"
_NO_ANSWER = "The page could not be loaded."
_BLANK = "The page is blank."


@dataclass(frozen=True)
class Fault:
    """Why a step did not show the app.

    A `fatal` fault fails the walk. A plan may intend the others, such as a 404 page or an empty tab.
    """

    message: str
    fatal: bool


def fault_of(visit: Visit) -> Fault | None:
    """What was wrong at this step, if anything."""
    survey = visit.survey
    if error := visit.result.response.error:
        return Fault(f"The step failed: {error.message}", fatal=True)
    if visit.app_stopped:
        return Fault("The app stopped during the walk.", fatal=True)
    if survey.status >= HTTPStatus.BAD_REQUEST:
        return _error_page(survey.status)
    if survey.url.startswith(_BROWSER_ERROR_PAGE):
        return Fault(_NO_ANSWER, fatal=True)
    if not survey.pictures:
        return Fault("No picture could be taken.", fatal=True)
    return Fault(_BLANK, fatal=False) if survey.is_blank else None


def server_errors(requests: Sequence[dict[str, Any]]) -> list[str]:
    """Describe those of the failed requests that the app answered with a status of 500 or more."""
    return [
        f"{request['method']} {request['url']}: {request['status']}"
        for request in requests
        if request.get("status", 0) >= HTTPStatus.INTERNAL_SERVER_ERROR
    ]


def faults_in(steps: Sequence[StepResult]) -> Iterator[tuple[int, str]]:
    """Yield the number and the fault of each step that succeeded, and yet met an error.

    This is for a plan that runs with no base. A 4xx page counts as intended if the next step asserts
    what it shows. The last page must not be blank.
    """
    for number, step in enumerate(steps, 1):
        facts = step.response.metadata
        failed = facts.get("failedRequests", [])
        address = urldefrag(facts.get("url", "")).url
        status = next((each.get("status") for each in failed if each["url"] == address), None)
        is_asserted = number < len(steps) and steps[number].command.action in (
            Action.ASSERT_TEXT,
            Action.ASSERT_VISIBLE,
        )
        if errors := server_errors(failed):
            yield number, f"The app answered with an error: {errors[0]}"
        elif address.startswith(_BROWSER_ERROR_PAGE):
            yield number, _NO_ANSWER
        elif status and facts.get("navigated") and not is_asserted:
            yield number, _error_page(status).message
        elif number == len(steps) and step.screenshot and _is_one_colour(step.screenshot.data):
            yield number, _BLANK


def _error_page(status: int) -> Fault:
    return Fault(
        f"The page is an error, with status {status}.", fatal=status >= HTTPStatus.INTERNAL_SERVER_ERROR
    )


def _is_one_colour(data: bytes) -> bool:
    return bool(Image.open(io.BytesIO(data)).getcolors(1))
