import ast
import configparser
import json
import tomllib
from xml.etree import ElementTree

import pytest
import tree_sitter
import tree_sitter_go
import tree_sitter_javascript
import tree_sitter_rust
import yaml

from executor.code import errors
from executor.code.artifacts import parse_envelope
from executor.code.prepare import prepare
from tests.executor.code.support import Link, write

HOSTILE = 'coding: none\nTides */ --> """ \\u000a ?> \\\nimport os\u2028x = (\0\n'


def scaffold(root, *paths, description="Tide tables", **options):
    files = [{"path": path, "description": description} for path in paths]
    return prepare(
        root, parse_envelope({"artifact_type": "ScaffoldPlan", "payload": {"files": files, **options}})
    )


def contents(root, path, description="Tide tables"):
    return scaffold(root, path, description=description).change.after[path].data


def node_types(grammar):
    parser = tree_sitter.Parser(tree_sitter.Language(grammar.language()))
    return lambda data: {node.type for node in parser.parse(data).root_node.children}


@pytest.mark.parametrize(
    ("path", "parse", "nothing"),
    [
        ("a.py", lambda data: ast.parse(data).body, []),
        ("a.yml", yaml.safe_load, None),
        ("a.toml", lambda data: tomllib.loads(data.decode()), {}),
        ("a.ini", lambda data: configparser.ConfigParser().read_string(data.decode()), None),
        ("a.json", json.loads, {}),
        ("a.xml", lambda data: len(ElementTree.fromstring(data)), 0),
        ("a.js", node_types(tree_sitter_javascript), {"comment"}),
        ("a.rs", node_types(tree_sitter_rust), {"line_comment"}),
        ("type/a.go", node_types(tree_sitter_go), {"comment", "package_clause"}),
        ("a.css", lambda data: {line.count(b"*/") for line in data.splitlines()}, {1}),
    ],
)
def test_no_description_can_break_out_of_its_comment(tmp_path, path, parse, nothing):
    assert parse(contents(tmp_path, path, HOSTILE)) == nothing


@pytest.mark.parametrize(
    ("path", "start"),
    [
        ("Dockerfile.dev", "#"),
        ("requirements-dev.txt", "#"),
        (".gitignore", "#"),
        ("a.SQL", "--"),
        ("a.md", "<!--"),
        ("a.php", "<?php\n//"),
    ],
)
def test_the_header_holds_the_description(tmp_path, path, start):
    assert contents(tmp_path, path).startswith(f"{start} TODO (source): Tide tables".encode())


def test_a_go_file_joins_its_neighbours_package(tmp_path):
    write(tmp_path, {"v2/old.go": "package tides\n"})
    assert contents(tmp_path, "v2/new.go").endswith(b"\n\npackage tides\n")


def test_what_exists_is_skipped_and_the_preview_says_so(tmp_path):
    prepared = scaffold(write(tmp_path, {"a.py": "mine"}), "a.py", "b.xyz", "./b.xyz", "docs/")
    assert prepared.change.paths == ["b.xyz", "docs/.gitkeep"]
    assert prepared.notes[0] == "skipped: a.py already exists"
    assert len(prepared.notes) == 4
    with pytest.raises(errors.FileAlreadyExistsError):
        scaffold(tmp_path, "a.py", strict=True)


@pytest.mark.parametrize("path", ["../a.py", "/a.py", "out/a.py", "out", "..\\a.py"])
def test_a_path_out_of_the_repository_is_refused(tmp_path, path):
    with pytest.raises(errors.PathEscapesRepoError):
        scaffold(write(tmp_path, {"out": Link("..")}), path)
