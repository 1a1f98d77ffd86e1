"""A scripted agent: it plays the steps in script.json beside it, and logs each call there. No model runs.

The script maps "recipe/role" or "role" to a list of steps, one for each call; the last one repeats. A step
may hold `sleep`, `write` ({path: text}), `run` (Python code), `cite` (evidence for every requirement), `say`
(what to print) and `exit`. $names in paths and texts come from the task.
"""

import json
import os
import sys
import time
from pathlib import Path
from string import Template

here = Path(__file__).parent
task = json.loads(Path(os.environ["RICEFACTOR_TASK"]).read_text())
prompt = sys.stdin.read()
log = here / "calls.jsonl"
earlier = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
number = sum((call["recipe"], call["role"]) == (task["recipe"], task["role"]) for call in earlier)
with log.open("a") as file:
    file.write(json.dumps({**task, "prompt": prompt, "started": time.time()}) + "\n")

script = json.loads((here / "script.json").read_text())
steps = script.get(f"{task['recipe']}/{task['role']}") or script.get(task["role"]) or [{}]
step = steps[min(number, len(steps) - 1)]


def fill(text):
    return Template(text).safe_substitute(task)


time.sleep(step.get("sleep", 0))
for name, text in step.get("write", {}).items():
    path = Path(fill(name))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(fill(text))
exec(step.get("run", ""))
if "cite" in step:
    evidence = [fill(each) for each in step["cite"]]
    claims = [{"id": each["id"], "satisfied": True, "evidence": evidence} for each in task["requirements"]]
    print(json.dumps({"requirements": claims}))
if "say" in step:
    print(step["say"] if isinstance(step["say"], str) else json.dumps(step["say"]))
sys.exit(step.get("exit", 0))
