"""Uses that no compiler ties to the renamed code. Each is followed, refused or flagged."""

import pytest

from executor.code.refactor.errors import AmbiguousSymbolError, SymbolNotFoundError, UnsafeRefactorError
from tests.executor.code.refactor.projects import move, needs, rename
from tests.executor.code.refactor.test_typescript import CONFIG

FLAG = "old_name_remains"
PROVIDER = "class Provider:\n    def loads(self, text):\n        return text\n"


@pytest.mark.parametrize(
    "use",
    [
        "import signer\nfrom p import Provider\nsigner.Signer(serializer=Provider())\n",
        "import signer\nfrom p import Provider\nheld = Provider()\nsigner.Signer().use(held)\n",
        "from web import Base\nfrom p import Provider\nclass Request(Base): ...\n"
        "class App:\n    def __init__(self):\n        self.json = Provider()\n"
        "def serve(app: App):\n    request = Request()\n    request.json_module = app.json\n",
    ],
)
def test_an_object_that_is_handed_to_a_library(project, use):
    prepared = project.write({"p.py": PROVIDER, "use.py": use}).prepare(
        rename("p.py", "Provider.loads", "read_it")
    )
    assert FLAG in prepared.flags
    assert "use.py:" in "".join(prepared.notes)


def test_an_object_that_stays_in_the_repository_is_not_flagged(project):
    use = "from p import Provider\ndef take(p): p.loads('')\ntake(Provider())\nisinstance(1, Provider)\n"
    project.write({"p.py": PROVIDER, "use.py": use})
    assert project.prepare(rename("p.py", "Provider.loads", "read_it")).flags == []


@pytest.mark.parametrize(
    ("path", "text", "flags"),
    [
        ("Makefile", "run:\n\tuvicorn app:main\n", [FLAG]),
        ("README.md", "Call app.main.\n", []),
        ("notes.py", "# app.main starts it\nTITLE = 'the main thing'\n", []),
    ],
)
def test_a_leftover_that_may_be_run_is_a_flag(project, path, text, flags):
    project.write({"app.py": "def main(): ...\n", path: text})
    assert project.prepare(rename("app.py", "main", "start")).flags == flags


def test_a_symbol_that_one_file_defines_needs_no_from(project):
    operation = {"type": "rename_symbol", "symbol": "total", "to": "amount"}
    project.write({"a.py": "def total(): ...\n", "b.py": "from a import total\ndef f():\n    total = 1\n"})
    assert project.prepare(operation).change.paths == ["a.py", "b.py"]
    assert "No file defines nothing" in project.refusal(
        SymbolNotFoundError, operation | {"symbol": "nothing"}
    )
    project.write({"c.py": "total = 1\n"})
    assert "c.py:1" in project.refusal(AmbiguousSymbolError, operation)


@needs("go")
@pytest.mark.parametrize("also", ["", "; G()"])
def test_a_go_dot_import(project, also):
    files = {
        "go.mod": "module m\n\ngo 1.21\n",
        "a/f.go": "package a\n\nfunc F() {}\n",
        "a/g.go": "package a\n\nfunc G() {}\n",
        "main.go": f'package main\n\nimport . "m/a"\n\nfunc main() {{ F(){also} }}\n',
    }
    project.write(files).apply(move("a/f.go", "b/f.go"))
    assert f"b.F(){also}" in project["main.go"]
    assert ('. "m/a"' in project["main.go"]) == bool(also)


@needs("typescript")
@pytest.mark.parametrize("start", ["index.js", "index.d.ts"])
def test_javascript_beside_its_own_typings(project, start):
    files = {
        "index.js": "export class Greeter { §hi() { return 1 } }\n",
        "index.d.ts": "export declare class Greeter { §hi(): number }\n",
        "use.js": "import { Greeter } from './index.js'\nnew Greeter().§hi()\n",
    }
    project.renames_marked(files, start, "Greeter.hi", "hello")


@needs("typescript")
def test_a_cast_that_hides_an_interface(project):
    source = """
        interface Api { hi(): void }
        class Impl { hi() {} }
        const make = (): Api => new Impl() as any
        export const go = () => make().hi()
    """
    prepared = project.write(CONFIG | {"src/a.ts": source}).prepare(rename("src/a.ts", "Impl.hi", "hello"))
    assert FLAG in prepared.flags
    assert "interface Api" in "".join(prepared.notes)


@needs("typescript")
def test_a_name_that_is_exported_by_destructuring(project):
    files = {
        "c.js": "export class A {}\n",
        "all.js": "import * as c from './c.js'\nexport const { A } = c\n",
        "use.js": "import { A } from './all.js'\nconsole.log(new A().constructor.name)\n",
        "package.json": '{"type": "module"}',
    }
    project.write(files).apply(rename("c.js", "A", "B"))
    assert project.run("node", "use.js") == "B\n"


@needs("typescript")
def test_half_of_a_union_names_the_other_half(project):
    source = """
        export class A { hi() {} }
        export class B { hi() {} }
        /** @param {A | B} x */
        export function go(x) { x.hi() }
    """
    said = project.write({"a.js": source}).refusal(UnsafeRefactorError, rename("a.js", "A.hi", "hello"))
    assert "a.js:2: export class B" in said


@needs("typescript")
def test_a_lone_carriage_return(project):
    source = "// one\r// two\nexport function §f() {}\r§f()\n§f()\n".encode()
    project.renames_marked(CONFIG | {"src/a.ts": source}, "src/a.ts", "f", "g")


@needs("rust")
@pytest.mark.parametrize(("symbol", "to"), [("O", "P"), ("O.new", "make")])
def test_a_path_in_a_rust_macro(project, symbol, to):
    source = """
        pub struct O;
        impl O { pub fn new() -> O { O } }
        pub struct Other;
        impl Other { pub fn new() -> Other { Other } }
        #[macro_export]
        macro_rules! made { () => { ($crate::O::new(), $crate::Other::new()) }; }
        pub fn f() { made!(); }
    """
    manifest = '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'
    project.write({"Cargo.toml": manifest, "src/lib.rs": source}).apply(rename("src/lib.rs", symbol, to))
    wanted = "$crate::P::new()" if to == "P" else "$crate::O::make()"
    assert f"({wanted}, $crate::Other::new())" in project["src/lib.rs"]
