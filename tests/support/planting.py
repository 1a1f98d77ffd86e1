"""A test runner for planted faults, which take many runs. It starts in a few milliseconds."""

import sys

RUN = f"{sys.executable} -S run.py"
#: Each file is one test.
RUNNER = """
import sys
cases = ""
for path in sys.argv[1:]:
    try:
        exec(open(path).read(), {})
        cases += f"<testcase classname='{path}' name='it'/>"
    except Exception:
        cases += f"<testcase classname='{path}' name='it'><failure/></testcase>"
with open("junit.xml", "w") as report:
    report.write(f"<testsuite>{cases}</testsuite>")
sys.exit("<failure" in cases)
"""
