"""Mutants are valid Python with one fault each, in a fixed and fair order."""

import ast
import inspect
import textwrap

from recipes.mutation import mutants

SOURCE = """def price(é, n: int = 1):\r
    log.info("é", 1 + 1)\r
    return é * n if n >= 10 else 0\r
def free(n):\r
    return not n\r
"""


def test_each_mutant_changes_only_its_line():
    found = mutants(SOURCE)
    for mutant in found:
        pairs = enumerate(zip(SOURCE.split("\n"), mutant.source.split("\n"), strict=True), 1)
        assert [number for number, (old, new) in pairs if old != new] == [mutant.line]
    assert {"`n >= 10` became `n > 10`", "`é * n` became `é / n`"} <= {mutant.description for mutant in found}
    assert 2 not in {mutant.line for mutant in found}


def test_a_short_sample_is_repeatable_and_reaches_every_function():
    sample = mutants(SOURCE, limit=2)
    assert sample == mutants(SOURCE)[:2]
    assert sorted(mutant.line > 3 for mutant in sample) == [False, True]


def test_mutants_of_real_code_parse_and_differ():
    source = inspect.getsource(textwrap)
    original = ast.dump(ast.parse(source))
    sample = mutants(source, limit=40)
    assert len(sample) == 40
    assert all(ast.dump(ast.parse(mutant.source)) != original for mutant in sample)
