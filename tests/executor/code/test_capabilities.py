import pytest

from executor.code import (
    CapabilityRegistry,
    ExecutorCapabilityError,
    UnsupportedOperationError,
    check_all_capabilities,
)
from executor.code.artifacts import RefactorOperation
from executor.code.paths import OVERRIDE_PATH
from tests.executor.code.support import write


def test_an_override_replaces_only_what_it_names(tmp_path):
    override = "languages:\n  Python: {operations: {move_file: no}}\n  zig: {operations: {move_file: true}}\n"
    registry = CapabilityRegistry(write(tmp_path, {OVERRIDE_PATH: override.encode("utf-16")}))
    asked = [("move_file", "python"), ("rename_symbol", "python"), ("move_file", "zig"), ("move_file", "ada")]
    assert [registry.check_capability(*pair) for pair in asked] == [False, True, True, False]
    assert CapabilityRegistry().check_capability("move_file", "python")


def test_partial_support_counts_as_none(tmp_path):
    registry = CapabilityRegistry(
        write(tmp_path, {OVERRIDE_PATH: "languages: {go: {operations: {move_file: partial}}}"})
    )
    assert registry.table()["go"]["move_file"] == "partial"
    with pytest.raises(UnsupportedOperationError, match="move_file is not supported for go"):
        registry.require("move_file", "go")
    operations = [RefactorOperation(type=name) for name in ("rename_symbol", "move_file")]
    assert check_all_capabilities(operations, "go", registry) == ["move_file not supported for go"]


@pytest.mark.parametrize("text", ["languages: [", "language: {}", "languages: {go: {operations: {a: 2}}}"])
def test_a_broken_override_is_named(tmp_path, text):
    with pytest.raises(ExecutorCapabilityError, match=OVERRIDE_PATH):
        CapabilityRegistry(write(tmp_path, {OVERRIDE_PATH: text}))
