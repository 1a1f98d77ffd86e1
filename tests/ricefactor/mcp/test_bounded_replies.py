"""No reply floods a model's context."""

import json

from hypothesis import given, settings, strategies as st

from ricefactor.mcp.replies import MAX_REPLY, Reply

_text = st.builds(str.__mul__, st.text("a\n\x00\ud800é", max_size=3), st.sampled_from([1, 300, 10_000]))
_values = st.recursive(
    st.none() | st.integers(-9, 9) | _text,
    lambda inner: (
        st.builds(lambda item, count: [item] * count, inner, st.sampled_from([1, 20]))
        | st.dictionaries(_text, inner, max_size=3)
    ),
    max_leaves=3,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(_values)
def test_any_reply_fits_and_keeps_its_small_fields(value):
    result = Reply({"id": "abc", "big": value, "next": "Wait."}).to_result()
    text = result.content[0].text
    assert len(text.encode().decode()) <= MAX_REPLY
    assert json.loads(text) == result.structured_content
    assert (result.structured_content["id"], result.structured_content["next"]) == ("abc", "Wait.")


def test_a_cut_is_marked_and_keeps_both_ends():
    cut = (
        Reply({"log": f"first{'.' * 100_000}last", "files": list(range(1000))}).to_result().structured_content
    )
    assert cut["log"].startswith("first") and cut["log"].endswith("last") and "characters cut]" in cut["log"]
    assert (cut["files"][0], cut["files"][-1]) == (0, 999) and "[900 items cut]" in cut["files"]
