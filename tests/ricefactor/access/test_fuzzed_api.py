"""Schemathesis on our own OpenAPI document: no request, valid or not, may end in a server error.

RICEFACTOR_FUZZ_EXAMPLES raises the number of requests for each operation.
"""

import os

import hypothesis
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from hypothesis import strategies as st
from schemathesis import GenerationMode

from ricefactor.accounts.tokens import create_token
from tests.ricefactor.access.conftest import undone

EXAMPLES = int(os.environ.get("RICEFACTOR_FUZZ_EXAMPLES", "8"))
#: Which of the world's values is the id under each first path segment.
SUBJECTS = {
    "artifacts": "artifact",
    "runs": "run",
    "builds": "build",
    "sessions": "session",
    "screenshots": "shot",
}


def aim_at_real_rows(case, world):
    """Random ids only ever reach the look-up; real ones take the rest of the request into the action."""
    section = case.path.split("/")[3]
    if section in SUBJECTS and "id" in case.path_parameters:
        case.path_parameters["id"] = str(world[SUBJECTS[section]])
    if section == "repos" and "name" in case.path_parameters:
        case.path_parameters["name"] = world["repo"]
    if isinstance(case.body, dict):
        case.body |= {key: world[key] for key in ("repo", "digest") if key in case.body}


def fuzz(operation, world, headers):
    @hypothesis.settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(
        case=st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]),
        aimed=st.sampled_from([True, True, True, False]),
    )
    def send(case, aimed):
        if aimed:
            aim_at_real_rows(case, world)
        case.query.pop("wait", None)
        with undone():
            response = case.call(headers=headers)
        assert response.status_code < 500, f"{case.method} {case.formatted_path} {case.query} {case.body!r}"
        statuses.add(response.status_code)

    statuses = set()
    send()
    return statuses


def test_no_request_ends_in_a_server_error(world, owner):
    headers = {"Authorization": f"Bearer {create_token(owner, owner, 'fuzz')[1]}"}
    # As in Django's own test client: the connection must outlive each request, to be rolled back.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    try:
        schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", WSGIHandler())
        seen = [fuzz(result.ok(), world, headers) for result in schema.get_all_operations()]
    finally:
        for signal in (request_started, request_finished):
            signal.connect(close_old_connections)

    assert sum(200 in statuses for statuses in seen) > len(seen) / 2, "The requests hardly reach the actions."
