"""Requirements, in the ways that people write them."""

from pathlib import Path

import pytest

from recipes.errors import RecipeError
from recipes.parse.requirements import parse_requirements


def parse(text):
    return parse_requirements(text, Path("requirements.md"))


def found(text):
    return [(each.id, each.level, each.text) for each in parse(text).items]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("- **req_1** (MUST): MUST add", ("req_1", "MUST", "MUST add")),
        ("- **a-fr-2** (SHOULD): Cache what MUST be kept", ("a-fr-2", "SHOULD", "Cache what MUST be kept")),
        ("- **FR-001**: System MUST add", ("FR-001", "MUST", "System MUST add")),
        ("- **FR-001:** System MAY add", ("FR-001", "MAY", "System MAY add")),
        ("- **FR-001 (MUST)**: Add", ("FR-001", "MUST", "Add")),
        ("- **speed** (could): Be quick", ("speed", "MAY", "Be quick")),
        ("- **R1** (MUST NOT): log keys", ("R1", "MUST", "NOT log keys")),
        ("1. R2 - The service SHALL add", ("R2", "MUST", "The service SHALL add")),
        ("* [x] [REQ-1.2] It SHOULD NOT wait", ("REQ-1.2", "SHOULD", "It SHOULD NOT wait")),
        ("• It **MUST** add", ("req_1", "MUST", "It **MUST** add")),
        ("- MUST add\n  two numbers", ("req_1", "MUST", "MUST add two numbers")),
        ("- MUST accept:\n  - int\n  - float", ("req_1", "MUST", "MUST accept: int; float")),
        ('- The word "MUST" SHOULD be bold', ("req_1", "SHOULD", 'The word "MUST" SHOULD be bold')),
        ("- UTF-8 MUST be accepted", ("req_1", "MUST", "UTF-8 MUST be accepted")),
        ("- `base64` MUST be decoded", ("req_1", "MUST", "`base64` MUST be decoded")),
        ("- S3 MUST be supported", ("req_1", "MUST", "S3 MUST be supported")),
        ("- **Speed**: It MUST be quick", ("req_1", "MUST", "**Speed**: It MUST be quick")),
        ("Some background. It MUST add.", ("req_1", "MUST", "It MUST add.")),
        ("### FR-7: It MUST add", ("FR-7", "MUST", "It MUST add")),
        ("| Id | Level | What |\n|-|-|-|\n| FR-1 | Should | Add |", ("FR-1", "SHOULD", "Add")),
        ("It SHOULD:\n\n- add", ("req_1", "SHOULD", "add")),
        ("**MAY**\n\n- add", ("req_1", "MAY", "add")),
        ("| Id | Level | What |\n|-|-|-|\n| FR-1 | Must have | Add |", ("FR-1", "MUST", "Add")),
        ("### FR-7: Adding\nIt MUST add.", ("FR-7", "MUST", "It MUST add.")),
        ("- ~~MUST divide~~\n- MUST add", ("req_1", "MUST", "MUST add")),
        ("-MUST add", ("req_1", "MUST", "MUST add")),
        ("### Could have\n- Colours", ("req_1", "MAY", "Colours")),
    ],
)
def test_one_requirement(written, expected):
    assert found(f"# Title\n\n## Requirements\n\n{written}\n") == [expected]


def test_code_comments_and_examples_are_not_requirements():
    text = """---
title: It MUST not count
---
The key words "MUST" and SHOULD are used as in RFC 2119.

<!--
- MUST be left out
-->
- MUST keep `<!--` in code
  - Example: a rule such as MUST parse

```markdown
- MUST be left out
```
~~~
- MUST be left out too
~~~
- `MAX_MUST` is a constant
"""
    assert [each[2] for each in found(text)] == [
        "MUST keep `<!--` in code Example: a rule such as MUST parse"
    ]


def test_a_spec_kit_document():
    text = """# Feature Specification: Albums
## User Scenarios & Testing
1. **Given** an album, **When** it is opened, **Then** photos show
## Requirements *(mandatory)*
### Functional Requirements
- **FR-001**: System MUST list albums
- **FR-002**: Users can sort by [NEEDS CLARIFICATION: date or name?]
### Key Entities
- **Album**: a set of photos
## Success Criteria
- **SC-001**: An album opens in a second
"""
    assert [each[:2] for each in found(text)] == [("FR-001", "MUST"), ("FR-002", "MUST")]
    assert [notice.split(":")[1] for notice in parse(text).notices] == ["7", "7"]


def test_without_any_keyword_the_bullets_under_requirements_headings_are_musts():
    text = "# Queue Requirements\n## Goals\n- Be liked\n## Quality Requirements\n### Tests\n- Unit\n- Load\n"

    assert found(text) == [("req_1", "MUST", "Unit"), ("req_2", "MUST", "Load")]
    assert parse(text).notices == (
        "requirements.md:6 and 1 more: no keyword (MUST, SHOULD or MAY), so counted as MUST",
    )


def test_a_bullet_that_is_left_out_is_pointed_at():
    requirements = parse("## Requirements\n- MUST add\n- it must be fast\n")

    assert len(requirements.items) == 1
    assert requirements.notices[0].startswith("requirements.md:3: no keyword in capitals")


def test_made_up_ids_avoid_written_ones():
    assert [each[0] for each in found("- MUST a\n- **req_1**: MUST b\n")] == ["req_2", "req_1"]


def test_functional_areas_leave_out_the_non_functional():
    text = "## Functional Requirements\n### A\n#### A1\n- MUST a\n### B\n- MUST b\n"
    assert parse(text + "## Non-Functional Requirements\n### C\n- MUST c\n").functional_areas == ("A", "B")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("- **R1**: MUST a\n\n- **R1**: MUST b", "requirements.md:3: the id R1 is already used on line 1"),
        ("# Requirements\n\nTo be written.", "requirements.md:1: has no requirements"),
    ],
)
def test_errors_name_the_line(text, error):
    with pytest.raises(RecipeError, match=error):
        parse(text)


def test_requirements_under_one_heading_share_its_id():
    assert [each[0] for each in found("## FR-2: Sums\n- MUST add\n- MAY log")] == ["FR-2.1", "FR-2.2"]


def test_a_must_behind_a_weaker_keyword_gets_a_notice():
    [notice] = parse("- It SHOULD cache, and MUST NOT leak").notices
    assert notice.startswith("requirements.md:1: holds a MUST")
