"""What holds for every plan, whatever its language."""

import codecs
import json
import subprocess
import sys

import pytest

from executor.code import errors
from executor.code.pipeline import RefactorExecutor
from executor.code.port import ExecutionMode
from executor.code.refactor.errors import InvalidNameError, NameCollisionError, SymbolNotFoundError
from executor.code.refactor.table import capability_table
from executor.code.testlock import lock_tests
from executor.code.worktree import tree_fingerprint
from tests.executor.code.refactor.projects import move, rename
from tests.executor.code.refactor.test_python_move import PACKAGE

CHAIN = [
    rename("shop/prices.py", "total", "sum_up"),
    move("shop/prices.py", "shop/core/money.py"),
    rename("shop/core/money.py", "sum_up", "amount"),
]


def test_each_operation_sees_the_results_of_those_before(project):
    project.write(PACKAGE)
    fingerprint = tree_fingerprint(project.root)
    prepared = project.apply(*CHAIN)
    assert prepared.tree == fingerprint
    assert "rename from shop/prices.py\nrename to shop/core/money.py" in prepared.change.diff_text
    assert "def amount()" in project["shop/core/money.py"]
    assert project.python("main.py") == "fine\n"


def test_a_late_refusal_names_its_operation_and_keeps_nothing(project):
    message = project.write(PACKAGE).refusal(SymbolNotFoundError, *CHAIN, rename("shop/rates.py", "X", "Y"))
    assert message.startswith("Operation 4 (rename_symbol)")


def test_the_same_plan_gives_the_same_diff_in_any_process(project):
    script = (
        "import json, pathlib, sys; from executor.code.artifacts import RefactorPlan;"
        "from executor.code.refactor.plan import prepare_plan as prepare;"
        "root = pathlib.Path(sys.argv[1]);"
        "print(prepare(root, RefactorPlan(operations=json.loads(sys.argv[2]))).change.digest)"
    )
    command = [sys.executable, "-Pc", script, project.write(PACKAGE).root, json.dumps(CHAIN)]
    assert project.run(*command, PYTHONHASHSEED="1").strip() == project.prepare(*CHAIN).change.digest


@pytest.mark.parametrize(
    "template",
    [
        b"def NAME():\r\n\treturn 1\r\nNAME( )",
        codecs.BOM_UTF8 + b"def NAME(): ...\n",
        "# coding: latin-1\ndef NAME(): ...\nx = 'é', NAME()\n".encode("latin-1"),
        "# -*- coding: shift_jis -*-\ndef NAME(): ...\nx = '表', NAME()\n".encode("shift_jis"),
        "def NAME(): ...\r\n\f\nx = '😀\u2028', NAME(), f'😀{NAME}'\néold = oldé = 1\n".encode(),
    ],
)
def test_encoding_line_endings_and_formatting_are_kept(project, template):
    project.write({"a.py": template.replace(b"NAME", b"old")}).apply(rename("a.py", "old", "fresh"))
    assert project.files()["a.py"] == template.replace(b"NAME", b"fresh")


def test_added_lines_use_the_files_line_endings(project):
    project.write({"a/x.py": "", "a/y.py": "", "main.py": b"from a import x, y\r\n"}).apply(
        move("a/x.py", "b/x.py")
    )
    assert project["main.py"] == "from a import y\r\nfrom b import x\r\n"


def test_a_name_that_the_encoding_cannot_hold(project):
    project.write({"a.py": b"# coding: latin-1\nold = '\xe9'\n"})
    assert "cannot hold" in project.refusal(InvalidNameError, rename("a.py", "old", "名前"))


def test_preparing_imports_nothing_from_the_repository(project, tmp_path, monkeypatch):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    source = trap + "import base\nclass A(base.B):\n    def run(self): ...\n"
    project.write({"a.py": source, "base.py": trap + "class B: ...\n", "conftest.py": trap, "setup.py": trap})
    monkeypatch.syspath_prepend(project.root)
    project.prepare(rename("a.py", "A.run", "go"), move("base.py", "lib/base.py"))
    assert not (tmp_path / "ran").exists()


def test_text_matching_replaces_whole_words_everywhere_in_the_language(project):
    files = {"a.py": "old = 'old older'  # old\n", "b.py": "x.old\n", "c.js": "old\n"}
    prepared = project.write(files).apply(rename("a.py", "old", "new", match="text"))
    assert project.files() == {"a.py": b"new = 'new older'  # new\n", "b.py": b"x.new\n", "c.js": b"old\n"}
    assert prepared.flags == ["name_match"]


@pytest.mark.parametrize(
    ("path", "source", "hint"),
    [
        ("a.ts", "export function §old() { return [§old, 'old', older, $old] } // old\n", "typescript@7"),
        ("a.js", "function §old() { return `old ${§old}` }\n", "typescript@7"),
        ("a.go", 'package a\n\n// old\nfunc §old() string { §old(); return "old" }\n', "gopls@latest"),
        ("a.rs", 'fn §old() { println!("old {:?}", §old()); } // old\n', "rustup component add"),
    ],
)
def test_without_a_server_identifiers_are_matched_and_the_reviewer_is_told(
    project, no_servers, path, source, hint
):
    prepared = project.renames_marked({path: source, "other.py": "old = 1\n"}, path, "old", "fresh")
    assert prepared.flags == ["name_match"]
    assert "not installed" in prepared.notes[0]
    assert hint in prepared.notes[0]


def test_name_matching_still_refuses_a_collision(project, no_servers):
    project.write(
        {"a.ts": "export const old = 1\n", "b.ts": "import { old } from './a'\nconst fresh = old\n"}
    )
    assert "b.ts:2" in project.refusal(NameCollisionError, rename("a.ts", "old", "fresh"))


def test_only_a_server_that_works_and_is_not_the_repositorys_counts(project, no_servers, monkeypatch):
    scripts = {"tsc": "echo Version 5.9.2", "rust-analyzer": "exit 1"}
    project.write({"node_modules/.bin/tsc": "#!/bin/sh\necho Version 7.0.0\n"})
    for name, line in scripts.items():
        (no_servers / name).write_text(f"#!/bin/sh\n{line}\n")
    for program in [*(no_servers / name for name in scripts), project.root / "node_modules/.bin/tsc"]:
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/node_modules/.bin:{no_servers}")
    rows = {row.language: row for row in capability_table(project.root)}
    assert {language for language, row in rows.items() if row.install} == {
        "javascript",
        "typescript",
        "go",
        "rust",
    }
    assert all(rows["python"].operations.values())
    assert rows["go"].operations["extract_interface"] is False


def test_a_server_that_dies_is_an_error_and_not_a_name_match(project, no_servers):
    (no_servers / "tsc").write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo Version 7.0.0 || echo no memory >&2\n'
    )
    (no_servers / "tsc").chmod(0o755)
    project.write({"a.ts": "export const old = 1\n"})
    assert "no memory" in project.refusal(errors.ExecutorCapabilityError, rename("a.ts", "old", "fresh"))


def test_showing_the_table_loads_no_grammar():
    script = "import sys, executor.code.refactor; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    "operation",
    [
        rename("A.java", "A", "B"),
        move("A.java", "B.java"),
        {"type": "extract_interface", "from": "a.ts", "symbol": "A"},
        {"type": "enforce_dependency", "from": "a.rs", "to": "b"},
        {"type": "inline_function", "from": "a.py"},
        move("a.py", "b.py"),
    ],
)
def test_unsupported_operations(project, operation):
    override = """
        languages:
          python: {operations: {move_file: partial}}
          rust: {operations: {enforce_dependency: true}}
    """
    files = dict.fromkeys(["A.java", "a.ts", "a.rs", "a.py"], "")
    project.write(files | {"tools/registry/capability_registry.yaml": override})
    assert "not supported" in project.refusal(errors.UnsupportedOperationError, operation)


@pytest.mark.parametrize("key", ["to", "symbol"])
def test_a_missing_field_is_named(project, key):
    operation = rename("a.py", "old", "new") | {key: None}
    assert f"`{key}` is missing" in project.write({"a.py": "old = 1\n"}).refusal(
        errors.ArtifactSchemaError, operation
    )


def test_a_file_that_is_not_code_just_moves(project):
    prepared = project.write({"notes.md": "x\n", "README.md": "See notes.md.\n"}).apply(
        move("notes.md", "docs/")
    )
    assert set(project.files()) == {"docs/notes.md", "README.md"}
    assert "README.md:1" in prepared.notes[-1]


def test_the_executor_applies_a_plan_and_keeps_to_the_test_lock(project, tmp_path):
    project.write({"a.py": "def old(): ...\n", "tests/test_a.py": "from a import old\n"})
    plan = tmp_path / "plan.json"
    payload = {"goal": "Rename", "operations": [rename("a.py", "old", "new")]}
    plan.write_text(
        json.dumps({"artifact_type": "RefactorPlan", "artifact_version": "1.0", "payload": payload})
    )
    executor = RefactorExecutor(approval_check=lambda envelope, root: None)
    lock_tests(project.root)
    with pytest.raises(errors.TestsLockedError, match="unlock"):
        executor.execute(plan, project.root, ExecutionMode.APPLY)
    (project.root / ".project/.lock").unlink()
    assert executor.execute(plan, project.root, ExecutionMode.APPLY).success
    assert project["tests/test_a.py"] == "from a import new\n"


def test_names_that_are_swapped_are_not_listed_as_leftovers(project):
    project.write({"a.py": "def f(): ...\ndef g(): ...\n"})
    prepared = project.apply(rename("a.py", "f", "t"), rename("a.py", "g", "f"), rename("a.py", "t", "g"))
    assert project["a.py"] == "def g(): ...\ndef f(): ...\n"
    assert "Remaining mentions" not in "".join(prepared.notes)


def test_text_matching_points_out_a_word_that_is_taken(project):
    prepared = project.write({"a.py": "old = 1\nnew = 2\n"}).prepare(
        rename("a.py", "old", "new", match="text")
    )
    assert prepared.notes[-1].endswith("already in use:\n- a.py:2: new = 2")


def test_text_matching_without_a_file_still_obeys_the_registry(project):
    override = "languages: {python: {operations: {rename_symbol: false}}}\n"
    project.write({"a.py": "old = 1\n", "tools/registry/capability_registry.yaml": override})
    operation = rename(None, "old", "new", match="text")
    assert "not supported for python" in project.refusal(errors.UnsupportedOperationError, operation)


def test_without_gopls_a_name_that_other_packages_use_stays_exported(project, no_servers):
    project.write({"a/a.go": "package a\n\nvar Old = 1\n", "b/b.go": "package b\n\nvar _ = a.Old\n"})
    assert "b/b.go:3" in project.refusal(errors.ExecutorPreconditionError, rename("a/a.go", "Old", "fresh"))
