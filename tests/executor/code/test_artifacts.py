import json

import pytest
import yaml
from hypothesis import given, settings, strategies as st

from executor.code.artifacts import PAYLOADS, load_envelope, looks_like_envelope, parse_envelope
from executor.code.errors import ArtifactSchemaError
from tests.executor.code.patch.samples import PATCH, edit

FILES = [{"path": "café.py", "description": "no", "kind": "source"}]
PLAN = {"artifact_type": "ScaffoldPlan", "artifact_version": "1.0", "payload": {"files": FILES}}
JSON = json.dumps(PLAN, indent="\t", ensure_ascii=False)
YAML = (
    "# A plan\n---\nartifact_type: scaffold_plan\nartifact_version: 1.0\n"
    "payload:\n  files:\n  - {path: café.py, description: no, kind: Source}\n"
)
SAMPLES = {
    "Diff": {"patch": PATCH, "files": ["*.py"]},
    "ScaffoldPlan": PLAN["payload"],
    "RefactorPlan": {"goal": "g", "operations": [{"type": "move_file", "from_path": "a", "to": "b", "x": 1}]},
    "TestPlan": {"tests": [{"id": 1, "target": "f", "assertions": "it holds"}]},
    "ImplementationPlan": {"target": "f", "steps": ["write"]},
    "BrowserPlan": {
        "hosts": ["localhost:1"],
        "steps": [{"action": "CLICK", "parameters": {"a": None}, "if": 1}],
    },
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        JSON,
        "// A plan\n" + JSON.replace('"payload"', '/* a\nnote */ "payload"'),
        JSON.replace('"source"', '"source",'),
        f"```json\n{JSON}\n```\n",
        YAML,
        YAML.replace("  ", "\t"),
    ],
)
def test_a_file_loads_however_it_was_saved(text, encoding):
    data = text.replace("\n", "\r\n").encode(encoding)
    assert looks_like_envelope(data)
    assert load_envelope(data) == parse_envelope(PLAN)


@pytest.mark.parametrize("name", PAYLOADS)
def test_every_type_survives_storage(name):
    source = {"artifact_type": name, "payload": SAMPLES.get(name, {"any": [1]}), "id": "a"}
    envelope = load_envelope(yaml.safe_dump(source).encode() + b"created_at: 2026-01-02 03:04:05\n")
    assert type(envelope.payload) is PAYLOADS[name]
    assert envelope.created_at == "2026-01-02 03:04:05"
    assert parse_envelope(json.loads(json.dumps(envelope.to_dict()))) == envelope


def test_a_patch_that_a_database_cannot_hold_is_stored_whole():
    stored = parse_envelope({"artifact_type": "Diff", "payload": {"patch": "a\0\udce9"}}).to_dict()
    assert parse_envelope(stored).payload.patch_bytes() == b"a\0\xe9"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (YAML.replace("Source", "code"), "payload.files[0].kind: Input should be 'source'"),
        (YAML.replace("path:", "name:"), "payload.files[0].path: Field required"),
        (YAML.replace("scaffold_plan", "ScafoldPlan"), "did you mean ScaffoldPlan?"),
        (YAML.replace("1.0", "2.0"), "artifact_version: version '2.0'"),
        (YAML + "payload: {}\n", "'payload' appears twice"),
        (YAML + "---\na: 1\n", "several documents"),
        (YAML + "\tid: 1\n", "(line 8, column 1). Indent with plain spaces"),
        ("artifact_type: ProjectPlan\npayload:\n\ta: |\n\t\tx\n\t\t\ty\n", "Indent with plain spaces"),
        (YAML + "x: !!python/object:os.system y\n", "line 8"),
        (YAML + "x: !!binary eA==\n", "x is not a JSON value"),
        (JSON[:-9], "as JSON"),
        (JSON.replace('"1.0",', '"1.0"'), "line 4"),
        ("[{}]", "An artifact is an object"),
        ("artifact_type: Diff\npayload: {patch: x, file: [a]}", "payload.file: Extra inputs"),
        ("artifact_type: Diff\npayload: {patch_base64: '!'}", "not base64"),
        ("artifact_type: RefactorPlan\npayload: {operations: [{type: a, to: b, to_path: c}]}", "synonyms"),
    ],
)
def test_a_broken_file_gets_an_error_that_names_the_place(text, named):
    assert looks_like_envelope(text.encode())
    with pytest.raises(ArtifactSchemaError) as caught:
        load_envelope(text.encode())
    assert named in str(caught.value)


def test_a_patch_is_never_taken_for_an_artifact():
    patch = edit("@@\n artifact_type: Diff\n-payload: 1\n")
    quoted = b"".join(b"  " + line for line in patch.splitlines(keepends=True))
    assert not any(map(looks_like_envelope, [patch, quoted, b"{see below}\n" + patch, b"[PATCH] x", b""]))


values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["files", "path", "operations", "steps", "patch", "to"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(PAYLOADS)), values)
def test_any_payload_loads_or_gets_a_schema_error(name, payload):
    try:
        stored = load_envelope(json.dumps({"artifact_type": name, "payload": payload}).encode()).to_dict()
    except ArtifactSchemaError as error:
        assert "payload" in str(error)
    else:
        assert parse_envelope(stored).to_dict() == stored
