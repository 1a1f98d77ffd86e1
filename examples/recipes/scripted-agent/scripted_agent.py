"""A SCRIPTED agent for the three example recipes. No model runs: it replays the files in answers/.

It shows the agent contract, and lets you try a whole build with no API key. The answers are model-written.
It knows no other recipe, and Rice Factor never uses it unless you name it with --agent-command.
"""

import json
import os
import sys
import tomllib
from pathlib import Path

task = json.loads(Path(os.environ["RICEFACTOR_TASK"]).read_text())
sys.stdin.read()  # The prompt, which a real agent would follow.
print("scripted answer; no model was called", file=sys.stderr)

script = Path(__file__).parent / "answers" / f"{task['recipe']}.toml"
if not script.exists():
    print(json.dumps({"give_up": f"This scripted agent has no answers for {task['recipe']}."}))
    sys.exit()
answers = tomllib.loads(script.read_text())
visible = f"{task['tests_dir']}/test_{task['package']}.py"

if task["role"] == "test_generator":
    Path(visible).write_text(answers["visible"])
    Path(task["holdout_dir"], "test_held_out.py").write_text(answers["held_out"])
elif task["role"] == "implementer":
    Path(task["source_dir"], "__init__.py").write_text(answers["code"])
elif task["role"] == "reviewer":
    print(json.dumps({"issues": answers.get("issues", [])}))
elif task["role"] == "validator":
    claims = [
        {"id": name, "satisfied": True, "evidence": [each.format(tests=visible, **task) for each in evidence]}
        for name, evidence in answers["evidence"].items()
    ]
    print(json.dumps({"requirements": claims}))
else:
    print(json.dumps({"give_up": f"This scripted agent has no answer for the {task['role']}."}))
