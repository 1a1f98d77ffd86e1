"""Makes jest-junit write all that Jest knows, however the repository has configured it.

By default it leaves out a file that does not load, writes a to-do test like a pass, and mentions neither a
retry nor a test's file. Its environment variables override its other settings.
"""

from dataclasses import replace
from pathlib import Path

from executor.checks.workspace import Workspace

_PROPERTIES = Path(__file__).resolve().with_name("jest_properties.cjs")
_VARIABLES = {
    "JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true",
    "JEST_JUNIT_ADD_FILE_ATTRIBUTE": "true",
    "JEST_JUNIT_TEST_CASE_PROPERTIES_DIR": str(_PROPERTIES.parent),
    "JEST_JUNIT_TEST_CASE_PROPERTIES_JSON_FILE": _PROPERTIES.name,
}


def with_full_jest_reports(space: Workspace) -> Workspace:
    """The same workspace, with jest-junit's settings in the environment of its commands."""
    sandbox = space.sandbox
    return replace(
        space,
        sandbox=replace(
            sandbox, env={**sandbox.env, **_VARIABLES}, readable=[*sandbox.readable, _PROPERTIES]
        ),
    )
