"""Small recipes, and a scripted agent that builds them honestly unless told otherwise."""

import json
import shlex
import shutil
import sys
from pathlib import Path

CODE = '''"""Doubling."""


def double(number: int) -> int:
    """Twice the number."""
    return number * 2
'''
VISIBLE = "from $package import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
HELD_OUT = "from $package import double\n\n\ndef test_other_value():\n    assert double(7919) == 15838\n"

# Settings that leave out the two slow stages.
QUICK = 'required_quality_gates = ["pytest"]\nmutants = 0\nretry_seconds = 0\n'


def write_recipe(root, name, dependencies=(), requirements="- **FR-1**: MUST double a number\n", **manifest):
    folder = Path(root) / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "requirements.md").write_text(f"# {name}\n\n## Functional Requirements\n\n{requirements}")
    (folder / "design.md").write_text("# Design\n\n`double(number: int) -> int`\n")
    components = {"name": name, "dependencies": list(dependencies), **manifest}
    (folder / "components.json").write_text(json.dumps(components, indent=2))
    return folder


def code(text=CODE, **more):
    """A step that writes the package."""
    return {"write": {"$source_dir/__init__.py": text}, **more}


def suite(visible=VISIBLE, held_out=None):
    """A step that writes the tests."""
    hidden = {"$holdout_dir/test_hidden.py": held_out} if held_out else {}
    return {"write": {"$tests_dir/test_it.py": visible, **hidden}}


class ScriptedAgent:
    """The script in scripted_agent.py, installed in a folder of its own."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        program = shutil.copy(Path(__file__).with_name("scripted_agent.py"), self.folder)
        self.command = shlex.join([sys.executable, "-S", str(program)])
        self.play()

    def play(self, steps=None, **roles):
        """Sets the script. A role's value is one step or a list of them; `steps` takes "recipe/role" keys."""
        honest = {
            "test_generator": suite(),
            "implementer": code(),
            "reviewer": {"say": {"issues": []}},
            "validator": {"cite": ["$tests_dir/test_it.py::test_double"]},
        }
        script = honest | roles | (steps or {})
        listed = {key: value if isinstance(value, list) else [value] for key, value in script.items()}
        (self.folder / "script.json").write_text(json.dumps(listed))

    def calls(self, role=None):
        """The task and prompt of each call so far."""
        log = self.folder / "calls.jsonl"
        calls = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        return [call for call in calls if role in (None, call["role"])]

    def roles(self):
        return [call["role"] for call in self.calls()]
