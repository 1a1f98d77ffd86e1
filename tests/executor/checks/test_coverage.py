"""Each name in a coverage report leads to the right file of the repository, or to none."""

from pathlib import PurePath

import pytest

from executor.checks.coverage import read_coverage
from executor.checks.report_files import ReportError

SHOP = "module example.com/shop // the till\n"


def go(*names):
    return "mode: set\n" + "".join(f"{name}:{n}.1,{n}.9 1 1\n" for n, name in enumerate(names, 1))


def lcov(*names):
    return "".join(f"SF:{name}\nDA:{n},1\nend_of_record\n" for n, name in enumerate(names, 1))


def cobertura(sources, *names):
    listed = "".join(f"<source>{source}</source>" for source in sources)
    classes = "".join(
        f'<class filename="{name}"><lines><line number="{n}" hits="1"/></lines></class>'
        for n, name in enumerate(names, 1)
    )
    return f"<coverage><sources>{listed}</sources>{classes}</coverage>"


def java_package(line=1, name="Till.java"):
    return f'<package name="shop"><sourcefile name="{name}"><line nr="{line}" ci="1"/></sourcefile></package>'


def jacoco(inside):
    doctype = '<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd">'
    return f'{doctype}<report name="r">{inside}</report>'


@pytest.fixture
def read(tmp_path):
    def read(files, report, text):
        for path in files:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(files[path] if isinstance(files, dict) else "")
        found = read_coverage(
            {report: text.encode()}, tmp_path, [PurePath("/workspace"), PurePath("/srv/repo")]
        )
        return {path: list(lines) for path, lines in found.items()}

    return read


# Each report measures line 1 of its first name, line 2 of its second, and so on.
CASES = {
    "a Go module that has a folder of its own name": (
        {"go.mod": SHOP, "shop.go": "", "shop/shop.go": ""},
        "cover.out",
        go("example.com/shop/shop.go", "example.com/shop/shop/shop.go"),
        {"shop.go": [1], "shop/shop.go": [2]},
    ),
    "nested Go modules, and one that is not ours": (
        {"api/go.mod": SHOP, "api/a.go": "", "next/go.mod": 'module "example.com/shop/v2"', "next/a.go": ""},
        "out/cover.out",
        go("example.com/shop/a.go", "example.com/shop/v2/a.go", "example.com/shopping/api/a.go"),
        {"api/a.go": [1], "next/a.go": [2]},
    ),
    "Go files given by path": ({"go.mod": SHOP, "a.go": ""}, "c", go("/workspace/a.go"), {"a.go": [1]}),
    "files outside the repository": (
        ["a.js", "index.js"],
        "lcov.info",
        lcov("/workspace/a.js", "/usr/lib/x/index.js", "/workspace/node_modules/x/index.js", "../index.js"),
        {"a.js": [1]},
    ),
    "a folder that is named like the workspace": (
        ["a.js", "workspace/a.js"],
        "lcov.info",
        lcov("/workspace/a.js"),
        {"a.js": [1]},
    ),
    "the repository's other path": (["a.py"], "lcov.info", lcov("/srv/repo/a.py"), {"a.py": [1]}),
    "a generated file that is gone": (
        ["src/a.js", "index.js"],
        "lcov.info",
        lcov("src/a.js", "build/index.js"),
        {"src/a.js": [1]},
    ),
    "a report outside its project": (
        ["web/src/a.js", "web/src/b.js", "src/a.js"],
        "reports/lcov.info",
        lcov("src/a.js", "./src/b.js"),
        {"web/src/a.js": [1], "web/src/b.js": [2]},
    ),
    "a sibling project": (
        ["web/a.js", "lib/b.js", "web/lib/b.js"],
        "web/coverage/lcov.info",
        lcov("a.js", "../lib/b.js"),
        {"web/a.js": [1], "lib/b.js": [2]},
    ),
    "a build in a temporary folder": (
        ["src/a.c", "src/b.c", "stdio.h"],
        "lcov.info",
        lcov("/tmp/b/src/a.c", "/tmp/b/src/b.c", "/usr/include/stdio.h"),
        {"src/a.c": [1], "src/b.c": [2]},
    ),
    "a name that two Cobertura sources have": (
        ["one/a.py", "one/util.py", "two/util.py"],
        "coverage.xml",
        cobertura(["/workspace/one", "/workspace/two"], "a.py", "util.py"),
        {"one/a.py": [1]},
    ),
    "a relative Cobertura source": (
        ["src/a.py", "a.py"],
        "coverage.xml",
        cobertura(["src"], "a.py"),
        {"src/a.py": [1]},
    ),
    "JaCoCo in one of two modules": (
        [f"{module}/src/{kind}/java/shop/Till.java" for module in "ab" for kind in ("main", "test")],
        "b/target/site/jacoco/jacoco.xml",
        jacoco(java_package()),
        {"b/src/main/java/shop/Till.java": [1]},
    ),
    "JaCoCo for all modules": (
        [f"{module}/src/main/java/shop/Till.java" for module in "ab"],
        "all/jacoco.xml",
        jacoco(f'<group name="a">{java_package(1)}</group><group name="b">{java_package(2)}</group>'),
        {"a/src/main/java/shop/Till.java": [1], "b/src/main/java/shop/Till.java": [2]},
    ),
    "Kotlin outside its package's folder": (
        ["src/main/kotlin/Till.kt"],
        "build/jacoco.xml",
        jacoco(java_package(name="Till.kt")),
        {"src/main/kotlin/Till.kt": [1]},
    ),
    "PHPUnit's Clover": (
        ["src/till.php"],
        "clover.xml",
        '<coverage><project><package name="Shop"><file name="/workspace/src/till.php"><class name="T"/>'
        '<line num="1" type="stmt" count="1"/></file></package></project></coverage>',
        {"src/till.php": [1]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_name_leads_to_its_own_file(read, case):
    files, report, text, expected = CASES[case]
    assert read(files, report, text) == expected


@pytest.mark.parametrize(
    ("files", "text", "said"),
    [
        (["a/src/x.js", "b/src/x.js"], lcov("src/x.js"), "measures no file"),
        (["a/shop/Till.java", "b/shop/Till.java"], jacoco(java_package()), "measures no file"),
        (["shop/a.py"], lcov("/opt/env/lib/python3/site-packages/shop/a.py"), "measures no file"),
        (["a.go"], go("a.go") + "a.go:2.1,2", "'a.go:2.1,2' is not a block"),
        (["a.js"], lcov("a.js") + "DA:2,0\n", "belongs to no file"),
        (["a.js"], "<html/>", "is not a Cobertura, JaCoCo, Clover, LCOV or Go"),
    ],
    ids=["two projects", "two modules", "an installed copy", "cut short", "a stray line", "another format"],
)
def test_what_cannot_be_placed_is_not_guessed(read, files, text, said):
    with pytest.raises(ReportError, match=said):
        read(files, "report", text)
