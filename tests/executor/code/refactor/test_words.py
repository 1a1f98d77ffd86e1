import re

from hypothesis import given, settings, strategies as st

from executor.code.refactor.syntax import words


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("ab_ .é😀\n", max_size=30), st.text("abé", max_size=2))
def test_whole_words_are_those_that_a_regular_expression_finds(text, word):
    expected = [
        len(text[: match.start()].encode()) for match in re.finditer(r"\w+", text) if match[0] == word
    ]
    assert list(words(text.encode(), word)) == expected
