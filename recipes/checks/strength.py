"""Measures how strong the tests are, by running them on mutants: copies of the code with one fault each."""

from executor.mutation import describe_fault, plan_faults
from recipes.checks.green import PackageTests
from recipes.checks.held_out import in_memory, on_disk
from recipes.checks.pytest_run import call_runner
from recipes.report import MutationSample

#: This many mutants are tried however slow the tests are, since one or two would say nothing.
_LEAST_MUTANTS = 5


def mutation_sample(passed: PackageTests) -> MutationSample:
    """Run tests that have passed on mutants from each file in turn. A hang counts as caught."""
    runner, layout, source, tests = passed.runner, passed.layout, passed.source, passed.tests
    config = runner.config
    # Paths are taken from the package's folder, whose own name may be one that tests have, such as `spec`.
    folder = f"{layout.source_dir}/"
    code = {path.removeprefix(folder): text.encode() for path, text in source.items() if path.endswith(".py")}
    lines = {path: range(1, text.count(b"\n") + 2) for path, text in code.items()}
    sample = plan_faults(code, lines, config.mutants)
    if not sample:
        return MutationSample()
    one_run = sum(run.seconds for run in passed.runs)
    request = {
        "mutants": [(folder + fault.path, fault.apply(code[fault.path]).decode()) for fault in sample],
        "seconds": 2 + 3 * one_run,
        "at_least": _LEAST_MUTANTS,
        "total_seconds": config.mutation_seconds,
        "helper_folders": [layout.tests_dir, layout.holdout_dir],
        "held_out": in_memory(tests.held_out),
    }
    files = source | tests.visible | on_disk(tests.held_out)
    events, _ = call_runner(runner, files, [layout.tests_dir], [layout.tests_dir], request)
    tried = list(zip(sample, events, strict=False))
    survivors = [
        f"{folder}{fault.path}:{fault.line}: {describe_fault(fault.before, fault.after)}"
        for fault, event in tried
        if not event["caught"]
    ]
    return MutationSample(
        planned=len(sample), tried=len(tried), caught=len(tried) - len(survivors), survivors=survivors
    )
