"""What a set-up installed or built from the repository's own files never hides a change to them."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from executor.checks import workspace
from executor.checks.setup import Setup
from executor.checks.workspace import Project, open_workspace
from executor.code.tree import Tree
from tests.executor.checks.test_workspace import edit, output
from tests.support.repos import make_repository
from tests.support.sandbox import needs_sandbox

pytestmark = needs_sandbox
# A build backend of the project's own, so that a real installer needs no package index.
BACKEND = """
import pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    files = {str(path.relative_to("src")): path.read_text() for path in pathlib.Path("src").rglob("*.py")}
    files["renamed/__init__.py"] = pathlib.Path("lib/__init__.py").read_text()
    files["shop/_version.py"] = "VERSION = 'generated'"
    files["shop-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n"
    files["shop-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files["shop-1.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in [*files, "shop-1.dist-info/RECORD"])
    with zipfile.ZipFile(f"{wheel_directory}/shop-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "shop-1-py3-none-any.whl"
"""
SHOP = {
    "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
    "backend.py": BACKEND,
    "src/shop/__init__.py": "from shop._version import VERSION\nprint('old', VERSION)\n",
    "src/shop/gone.py": "print('still here')\n",
    "src/single.py": "print('old module')\n",
    "lib/__init__.py": "print('old lib')\n",
    ".gitignore": ".venv\n",
}
UV = Path(sys.executable).with_name("uv")
INSTALL = (
    f"{sys.executable} -m venv --without-pip .venv && {UV} pip install -q --offline --no-cache -p .venv ."
)
IMPORTS = "python -c 'import shop.new, single, renamed; import shop.gone' 2>&1 | grep -v '^ '"


@pytest.mark.parametrize("how", ["set-up", "set-up without overlays", "the repository's own environment"])
def test_a_project_that_is_not_installed_as_editable(tmp_path, monkeypatch, how):
    project = Project(make_repository(tmp_path / "repo", SHOP), tmp_path / "store")
    if how.startswith("set-up"):
        project = replace(project, setup=Setup(INSTALL))
    else:
        subprocess.run(INSTALL, shell=True, cwd=project.root, check=True)
    if how.endswith("overlays"):
        monkeypatch.setattr(workspace, "can_overlay", lambda: False)
    tree = Tree(project.root)
    for path in ("src/shop/__init__.py", "src/single.py", "lib/__init__.py"):
        tree.write(path, SHOP[path].replace("old", "new").encode())
    tree.write("src/shop/new.py", b"print('added')\n")
    tree.delete("src/shop/gone.py")

    lines = output(project, IMPORTS, tree.change()).splitlines()

    assert lines[:4] == ["new generated", "added", "new module", "new lib"]
    assert lines[-1] == "ModuleNotFoundError: No module named 'shop.gone'"


BUILDS = {
    "src/sum.js": "mkdir dist && cat src/*.js > dist/bundle.js",
    "packages/sum/index.js": "mkdir node_modules && cp -r packages/sum node_modules",
    "src/sum.c": "cc -shared src/*.c -o sum.so",
}


@pytest.mark.parametrize("source", BUILDS)
def test_what_was_built_from_a_source_is_known_to_be_outdated(tmp_path, source):
    if source.endswith(".c") and not shutil.which("cc"):
        pytest.skip("no C compiler")
    files = {source: "// old\n", "packages/sum/package.json": "{}", "tests/sum.test.js": "", "README.md": ""}
    project = Project(make_repository(tmp_path / "repo", files), tmp_path / "store", Setup(BUILDS[source]))
    setups = []

    def outdated(files, **options):
        with open_workspace(project, edit(project, files), log=setups.append, **options) as space:
            return space.outdated

    assert outdated({source: "// new\n"}) == [source]
    assert (outdated({"tests/sum.test.js": "//\n", "README.md": "New\n"}), len(setups)) == ([], 1)
    assert (outdated({source: "// new\n"}, set_up_change=True), len(setups)) == ([], 2)
    (project.root / source).write_text("// landed\n")
    for _ in range(2):
        assert (outdated({"README.md": "New\n"}), len(setups)) == ([], 3)


@pytest.mark.parametrize("folder", [".next/server", "web/.output/server"])
def test_a_frameworks_hidden_build_is_a_build(tmp_path, folder):
    setup = Setup(f"mkdir -p {folder} && cat *.js > {folder}/bundle.js")
    project = Project(make_repository(tmp_path / "repo", {"app.js": "// old\n"}), tmp_path / "store", setup)
    with open_workspace(project, edit(project, {"app.js": "// new\n"})) as space:
        assert space.outdated == ["app.js"]


def test_downloads_and_caches_are_not_taken_for_a_build(tmp_path):
    folders = "node_modules/left-pad .cache venv/share build/lib/shop"
    setup = Setup(f"for f in {folders}; do mkdir -p $f; echo 1 > $f/a.js; done; mkdir bin; cp /bin/sh bin")
    files = {"app.js": "// old\n", "main.go": "// old\n"}
    project = Project(make_repository(tmp_path / "repo", files), tmp_path / "store", setup)
    with open_workspace(project, edit(project, dict.fromkeys(files, "// new\n"))) as space:
        assert space.outdated == []
