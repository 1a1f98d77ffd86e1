"""Time `rice-factor prove` against a project's own commands: python -m benchmarks.prove CHECKOUT...

Each checkout is cloned, and its last commit is proven against the one before. The project's own install and
test command are those that detection finds, and they run in the same sandbox, with an empty cache.
No faults are planted: they follow the verdict, and `benchmarks.proof faults` times them.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from executor.checks import Project, ProjectFile, open_workspace, run_suite
from executor.code.git import git
from executor.repositories import remove_tree
from ricefactor.prove.detecting import Detected

FIRST_PROOF_FACTOR, WARM_SECONDS = 1.5, 3


def time_proof(root: Path, cache: Path) -> tuple[float, float]:
    """Return the seconds until the first check's status is printed, and until the proof ends."""
    command = [str(Path(sys.executable).with_name("rice-factor")), "prove", "--base", "HEAD~1"]
    env = {**os.environ, "XDG_CACHE_HOME": str(cache), "CI": "", "RICEFACTOR_FAULT_BUDGET": "0"}
    started, first, lines = time.monotonic(), 0.0, []
    with subprocess.Popen(
        command, cwd=root, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if not first and "] Check " in line and (": passed" in line or ": failed" in line):
                first = time.monotonic() - started
    if process.returncode not in (0, 1) or not first:
        raise SystemExit(f"{root.name} was not proven:\n{''.join(lines)}")
    return first, time.monotonic() - started


def time_own_commands(root: Path, store: Path, file: ProjectFile, repeats: int) -> tuple[float, list[float]]:
    """Return the seconds that the install takes, and the median for each check's command."""
    project, medians, started = file.configure(Project(root, store)), [], time.monotonic()
    with open_workspace(project, None):
        install = time.monotonic() - started
    for check in file.checks.values():
        seconds = []
        for _ in range(repeats):
            with open_workspace(
                project, None, reports=[*filter(None, [check.junit, check.coverage])]
            ) as space:
                run = run_suite(
                    space, check.suite, log=lambda line: None, cancelled=lambda: False, retry=False
                )
            seconds.append(run.process.seconds)
        medians.append(statistics.median(seconds))
    return install, medians


def measure(checkout: Path, folder: Path, repeats: int) -> bool:
    """Print both figures for one checkout, and return whether they meet their targets."""
    git(folder, "clone", "--quiet", str(checkout), str(root := folder / checkout.name))
    _, whole = time_proof(root, folder / "cache")
    warm = statistics.median(time_proof(root, folder / "cache")[0] for _ in range(repeats))
    found = [
        Detected.model_validate_json(path.read_bytes()) for path in folder.glob("cache/*/*/*/*/detected-*")
    ]
    if not (file := next((each.file for each in found if each.file.checks), None)):
        raise SystemExit(f"{checkout.name} has no detected checks to compare with.")
    install, tests = time_own_commands(root, folder / "store", file, repeats)
    factor, extra = whole / (install + 3 * sum(tests)), warm - tests[0]
    print(
        f"{checkout.name}: install {install:.1f} s, tests {sum(tests):.1f} s.\n"
        f"  First proof: {whole:.1f} s, {factor:.2f} times the install and three test runs "
        f"(target: at most {FIRST_PROOF_FACTOR}).\n"
        f"  First verdict with a warm cache: {warm:.1f} s, {extra:.1f} s more than its command "
        f"(target: at most {WARM_SECONDS}).",
        flush=True,
    )
    return factor <= FIRST_PROOF_FACTOR and extra <= WARM_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options, met = parser.parse_args(), []
    for checkout in options.checkouts:
        folder = Path(tempfile.mkdtemp(prefix="ricefactor-"))
        try:
            met.append(measure(checkout.resolve(), folder, options.repeats))
        finally:
            remove_tree(folder)
    print(f"{sum(met)} of {len(met)} meet both targets.")
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
