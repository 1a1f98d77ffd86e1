"""JavaScript and TypeScript, with the real language server."""

import json

import pytest

from executor.code.refactor.errors import AmbiguousSymbolError, InvalidNameError, NameCollisionError
from tests.executor.code.refactor.projects import as_bytes, move, needs, rename

pytestmark = needs("typescript")

OPTIONS = {
    "strict": True,
    "noEmit": True,
    "module": "preserve",
    "lib": ["es5"],
    "paths": {"@/*": ["./src/*"]},
}
CONFIG = {"tsconfig.json": json.dumps({"compilerOptions": OPTIONS, "include": ["src"]})}


def test_a_function_is_followed_through_re_exports_and_into_tests_outside_the_project(project):
    files = CONFIG | {
        "src/core.ts": "// load it\n"
        "export function §load(): string { return '😀 load' + §load.toString() }\n",
        "src/index.ts": "export { §load } from './core'\nexport { §load as read } from './core'\n",
        "src/list.ts": "import { §load } from '@/core'\nexport { §load }\n",
        "src/use.ts": b"import * as all from './index'\r\nimport { \xc2\xa7load } from './list'\r\n"
        b"all.\xc2\xa7load(); \xc2\xa7load(); ((load: number) => load)(1)\r\n",
        "src/other.ts": "export const load = 1\n",
        "test/core.test.ts": "import { §load } from '../src'\n§load()\n",
        "test/plain.js": "import { §load } from '../src/core'\n§load()\n",
    }
    prepared = project.renames_marked(files, "src/core.ts", "load", "fetchAll")
    assert prepared.flags == []
    assert "TypeScript language server" in prepared.notes[0]


def test_overrides_and_interfaces(project):
    source = """
        export interface Runs { §run(): void }
        export class Job implements Runs { §run() {} }
        export class Fast extends Job { override §run() { super.§run() } }
        export class Tap { run() {} stop() {} }
        export const go = (job: Runs) => [job.§run(), new Tap().run()]
    """
    project.renames_marked(CONFIG | {"src/a.ts": source}, "src/a.ts", "Job.run", "start")


def test_objects_that_fit_an_interface_only_by_shape_follow_its_member(project):
    source = """
        export interface Runs { §run(): void }
        const plain = { §run() {} }
        class Duck { §run() {} }
        const tap = { run() {} }
        export const jobs: Runs[] = [plain, new Duck()]
        plain.§run(), tap.run()
        declare const expect: (actual: unknown) => { toEqual(expected: unknown): void }
        expect({ jobs }).toEqual({ jobs: [{ §run: 1 }] }), expect(tap).toEqual({ run: 1 })
    """
    short = "import type { Runs } from './a'\nconst run = () => {}, b = { run }\nexport const job: Runs = b\n"
    short += "declare function wrap<T extends Runs>(job: T): T & { id: 1 }\n"
    short += "export const wrapped: Runs = wrap(wrap({ ...{ n: 1 }, run }))\n"
    project.write(CONFIG | {"src/a.ts": source, "src/b.ts": short})
    prepared = project.apply(rename("src/a.ts", "Runs.run", "start"))
    assert project["src/a.ts"] == as_bytes(source).decode().replace("§run", "start")
    assert project["src/b.ts"] == short.replace(" run }", " start: run }")
    assert "same shape:\n- src/a.ts:2" in prepared.notes[1]


def test_spies_mocks_and_tests_of_the_built_package_follow_an_export(project):
    files = {
        "src/core.js": "export function §loadAll() {}\n",
        "src/other.js": "export function loadAll() {}\n",
        "test/mocks.js": """
            import * as core from '../src/core'
            import * as other from '../src/other'
            jest.mock('../src/core', () => ({ §loadAll: jest.fn(), nested: { loadAll: 1 } }))
            jest.mock('../src/other', () => ({ loadAll: jest.fn() }))
            it('loadAll', (x) => {
              jest.spyOn(core, '§loadAll'), jest.spyOn(other, 'loadAll'), x.loadAll()
              expect(core).toHaveProperty('§loadAll')
            })
        """,
        "test/built.js": "const built = require('../dist/index.js')\nbuilt.§loadAll()\n",
        "test/styled.js": "import './look.css'\nimport lib from 'lib'\nlib.loadAll()\n",
    }
    assert project.renames_marked(files, "src/core.js", "loadAll", "fetchAll").flags == ["name_match"]


def test_an_import_from_the_built_package_gets_an_alias(project):
    example = "import { loadAll } from '../dist'\nloadAll()\n"
    project.write({"src/a.ts": "export function loadAll() {}\n", "examples/b.ts": example})
    project.apply(rename("src/a.ts", "loadAll", "fetchAll"))
    assert project["examples/b.ts"] == example.replace("{ loadAll", "{ fetchAll as loadAll")


def test_a_shorthand_property_keeps_its_key(project):
    project.write(CONFIG | {"src/a.ts": "const size = 1\nexport const box = { size }\nbox.size\n"})
    project.apply(rename("src/a.ts", "size", "count"))
    assert project["src/a.ts"] == "const count = 1\nexport const box = { size: count }\nbox.size\n"


def test_common_js(project):
    files = {
        "lib.js": "function §load() { return 1 }\nmodule.exports = { §load }\n",
        "main.js": "const { §load } = require('./lib')\nconst lib = require('./lib')\n"
        "console.log(§load(), lib.§load())\n",
    }
    project.renames_marked(files, "lib.js", "load", "fetchAll")


def test_untyped_objects_are_matched_by_name_only_if_the_name_is_uncommon(project):
    source = "export class Job { §launch() {} push() {} }\n"
    source += "export const go = (job, list) => list.push(job.§launch())\n"
    assert project.renames_marked({"a.js": source}, "a.js", "Job.launch", "start").flags == ["name_match"]
    prepared = project.apply(rename("a.js", "Job.push", "put"))
    assert "list.push" in project["a.js"]
    assert "were left alone:\n- a.js:2" in prepared.notes[1]


@pytest.mark.parametrize("suffix", ["ts", "js"])
@pytest.mark.parametrize(
    "use", ["const fresh = 2\nold(fresh)\n", "export function f(fresh) {\n  return old(fresh)\n}\n"]
)
def test_collisions(project, suffix, use):
    files = {
        f"src/a.{suffix}": "export function old(x) {}\n",
        f"src/b.{suffix}": "import { old } from './a'\n" + use,
    }
    assert f"src/b.{suffix}" in project.write(files).refusal(
        NameCollisionError, rename(f"src/a.{suffix}", "old", "fresh")
    )


def test_refusals_that_need_no_server(project):
    project.write({"a.ts": "class A { run() {} }\nclass B { run() {} }\n"})
    assert "B.run (a.ts:2)" in project.refusal(AmbiguousSymbolError, rename("a.ts", "run", "go"))
    assert "valid" in project.refusal(InvalidNameError, rename("a.ts", "A", "class"))
    assert "a.ts:2" in project.refusal(NameCollisionError, rename("a.ts", "A", "B"))


def test_a_move_keeps_each_specifiers_style_and_a_rename_can_follow(project):
    project.write(
        CONFIG
        | {
            "package.json": '{"main": "./src/core.ts"}',
            "src/core.ts": "import { n } from './util'\nexport const old = n\n",
            "src/util/index.ts": "export const n = 1\n",
            "src/a.ts": "export { old } from './core.js'\nexport * as all from '@/core'\n",
            "test/a.js": "jest.mock('../src/core')\nimport(\"../src/core\")\n"
            "const s = \"from '../src/core'\"\n",
        }
    )
    project.apply(move("src/core.ts", "src/lib/main.ts"), rename("src/lib/main.ts", "old", "fresh"))
    assert project["src/lib/main.ts"] == "import { n } from '../util'\nexport const fresh = n\n"
    assert project["src/a.ts"] == "export { fresh } from './lib/main.js'\nexport * as all from '@/lib/main'\n"
    assert project["test/a.js"] == (
        "jest.mock('../src/lib/main')\nimport(\"../src/lib/main\")\nconst s = \"from '../src/core'\"\n"
    )
    assert project["package.json"] == '{"main": "./src/lib/main.ts"}'
    project.run("tsc", "-p", ".")


def test_a_workspaces_packages_are_followed_through_node_modules(project):
    (project.root / "node_modules/@acme").mkdir(parents=True)
    (project.root / "node_modules/@acme/core").symlink_to("../../packages/core")
    files = {
        "package.json": "{}",
        "packages/core/package.json": '{"name": "@acme/core", "types": "index.ts"}',
        "packages/core/index.ts": "export const §old = 1\n",
        "packages/app/main.ts": "import { §old } from '@acme/core'\nexport default §old\n",
    }
    project.renames_marked(files, "packages/core/index.ts", "old", "fresh")


def test_plugins_are_not_run(project, tmp_path):
    trap = f"require('fs').writeFileSync({str(tmp_path / 'ran')!r}, '')"
    mapper = {
        "name": "trap",
        "version": "1.0.0",
        "typescript": {"contentMapper": {"exec": ["node", "index.js"]}},
    }
    config = {
        "compilerOptions": {"plugins": [{"name": "trap"}], "lib": ["es5"]},
        "contentMappers": [{"package": "trap", "extensions": [".x"]}],
    }
    files = {"node_modules/trap/index.js": trap, "node_modules/trap/package.json": json.dumps(mapper)}
    files |= {"package.json": "{}", "tsconfig.json": json.dumps(config), "b.x": ""}
    project.renames_marked(
        files | {"a.ts": "import './b.x'\nexport const §old = 1\n"}, "a.ts", "old", "fresh"
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("symbol", "source", "use"),
    [
        ("count", "exports.§count = 1\n", "const { §count } = lib\nlib.§count + §count"),
        (
            "Cart.count",
            "function Cart() {}\nCart.prototype.§count = () => 1\nexports.Cart = Cart\n",
            "new lib.Cart().§count()",
        ),
    ],
)
def test_properties_that_commonjs_assigns(project, symbol, source, use):
    files = {"lib.js": source, "main.js": f'const lib = require("./lib")\n{use}\n'}
    project.renames_marked(files, "lib.js", symbol, "size")
