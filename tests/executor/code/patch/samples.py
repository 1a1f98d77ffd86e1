"""Model-written files and patches that the intake tests vary."""

import pytest

from executor.code.errors import ExecutorError
from executor.code.prepare import prepare_patch
from tests.executor.code.support import encoded, snapshot, states, write

OLD = "import tides\n\ndef depth(hour):\n    base = 4\n    return base + tides.at(hour)\n\nprint(depth(6))\n"
NEW = OLD.replace("base = 4", "base = 5")
HEAD = "--- a/dock.py\n+++ b/dock.py\n"
BODY = " \n def depth(hour):\n-    base = 4\n+    base = 5\n     return base + tides.at(hour)\n"
HUNK = "@@ -2,4 +2,4 @@\n" + BODY
PATCH = "diff --git a/dock.py b/dock.py\n" + HEAD + HUNK
TWICE = "east:\n  berths: 2\n  fee: 9\n  open: yes\nwest:\n  berths: 2\n  fee: 9\n  open: yes\n"
FEE = "   berths: 2\n-  fee: 9\n+  fee: 12\n   open: yes\n"


def edit(hunks, name="f"):
    return encoded(f"--- a/{name}\n+++ b/{name}\n") + encoded(hunks)


def create(name, text="x", mode="100644"):
    head = f"diff --git a/{name} b/{name}\nnew file mode {mode}\n"
    return f"{head}--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{text}\n"


def rename(old, new, verb="rename"):
    return f"diff --git a/{old} b/{new}\nsimilarity index 100%\n{verb} from {old}\n{verb} to {new}\n"


def table(names, cases):
    return pytest.mark.parametrize(names, cases.values(), ids=cases)


def assert_result(root, before, patch, after):
    prepared = prepare_patch(write(root, before), encoded(patch))
    assert snapshot(root) == states(before)
    prepared.change.write_to(root)
    assert snapshot(root) == states(after)
    return prepared


def refusal(root, before, patch, declared=None):
    with pytest.raises(ExecutorError) as caught:
        prepare_patch(write(root, before), encoded(patch), declared)
    return caught.value
