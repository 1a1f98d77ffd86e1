"""Which lines continue a statement."""

import io
import random
import tokenize
from pathlib import Path

import pytest

from executor.checks.statements import continued_lines

# A line that continues a statement starts with the number of that statement's first line.
SAMPLES = {
    "till.py": """\
 def refund(n,
1           reason):
     if n:
         # Not code.
         total = n + \\
5            1
     else:
         text = '''one
8
8two'''
     return {
11        "amount": [n,

          # Not code either.
11        total],
11    }
""",
    "till.js": """\
 function refund(n) {
   const order = {
2    amount: n,
2  };
   if (n &&
5      order) {
     // Not code.
     save(order, () => {
       log(`saved
9        it`);
     });
   } else {
     return order
13      .amount;
   }
 }
""",
    "Till.java": """\
 class Till {
   int refund(int n) {
     return sum(n,
3        2) +
3      1;
   }
 }
""",
    "till.rb": """\
 def refund(n)
   save(
2    amount: n
2  )
 end
""",
    "notes.unknown": " one(\n two)\n",
}


@pytest.mark.parametrize("path", SAMPLES)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_languages(path, ending):
    marked = SAMPLES[path].splitlines()
    code = [line.lstrip("0123456789") if line[:1].isdigit() else line[1:] for line in marked]
    starts = [line.removesuffix(rest).strip() for line, rest in zip(marked, code, strict=True)]
    expected = {number: int(start) for number, start in enumerate(starts, 1) if start}
    assert continued_lines(path, ending.join(code) + ending) == expected


def test_python_agrees_with_its_own_tokenizer():
    files = sorted(Path(__file__).parents[3].glob("executor/**/*.py"))
    for file in random.Random(1).sample(files, 15):
        text, expected, start = file.read_text(), {}, 0
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.NEWLINE:
                start = 0
            elif token.type != tokenize.COMMENT and token.string.strip():
                start = start or token.start[0]
                expected |= {line: start for line in range(token.start[0], token.end[0] + 1) if line > start}
        assert continued_lines(file.name, text) == expected, file


def test_broken_source_is_no_error():
    chance = random.Random(2)
    for path in SAMPLES:
        for _ in range(30):
            text = "".join(chance.choices("(){}[]'\"`\\#/*a=,.\n ", k=60))
            assert all(0 < start < line for line, start in continued_lines(path, text).items())
