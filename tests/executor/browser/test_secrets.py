import html
import io
import json
from urllib.parse import parse_qs, quote, quote_plus

import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from executor.browser.images import OCR_HINT, can_read_text, read_text
from executor.browser.redaction import Redactor
from tests.executor.browser.conftest import BOTH_ENGINES

SECRET = 'Tr0ub<dor> & "ë" 9'
ECHO = """<form action=/sent><input name=key oninput="
    this.setAttribute('value', this.value); document.title = this.value; console.error(this.value);
    for (const p of document.querySelectorAll('p')) p.textContent = 'x'.repeat(70) + this.value;
    fetch('/missing?' + encodeURIComponent(this.value));
    alert(JSON.stringify(this.value))"></form><p></p><p></p>"""


def test_a_secret_reaches_the_page_and_nothing_that_comes_back(start, site):
    site.page("sent", "/sent")
    browser = start(secrets={"key": SECRET})
    browser.show(ECHO)
    results = [
        browser.run("INPUT_TEXT", selector="input", text="${key}", snapshot=True),
        browser.run("INPUT_TEXT", selector="input", text=SECRET),
        browser.run("SAVE_VARIABLE", selector="input", variableName="copy"),
        browser.run("CLICK_ELEMENT", selector="p"),
        browser.run("CLICK_ELEMENT", selector="text=no ${copy}", timeout=0),
        browser.run("ASSERT_TEXT", text="other", timeout=0),
        browser.run("PRESS_KEY", selector="input", key="Enter"),
    ]

    sent = next(path for _, path, _, _ in site.requests if path.startswith("/sent"))
    assert parse_qs(sent.partition("?")[2]) == {"key": [SECRET]}
    everything = json.dumps(
        [[r.response.to_json(), r.dom, r.command.to_json()] for r in results] + browser.log
    )
    assert "Tr0ub" not in everything
    assert results[0].response.metadata["title"] == "[secret]"
    assert results[1].command.parameters.text == "${key}"


@BOTH_ENGINES
def test_secrets_are_painted_over_wherever_they_are_shown(start, site):
    browser = start(secrets={"key": "walrus4821"})
    frame = site.page("<body style=color:red>walrus4821")
    browser.show(f"""<body style="font:30px sans-serif"><p>Public words</p><div style=height:900px></div>
        <p>😀 <span style=color:red>wal<b>rus</b>4821</span></p><iframe src={frame}></iframe>
        <input style="color:red;font-size:30px">
        <p style="position:fixed;top:99px;right:0;color:red">walrus4821""")
    shot = browser.run("INPUT_TEXT", selector="input", text="${key}").screenshot

    colours = Image.open(io.BytesIO(shot.data)).convert("RGB").getcolors(1 << 20)
    assert (255, 0, 0) not in [colour for _, colour in colours]
    if not can_read_text():
        pytest.skip(OCR_HINT)
    text = read_text(shot.data)
    assert "Public words" in text
    assert "4821" not in text


def test_a_secret_that_keeps_moving_is_not_pictured(start):
    drift = "<style>@keyframes drift { to { translate: 60000px } }</style>"
    reply = start(secrets={"key": "walrus4821"}, screenshots={"fullPage": False}).show(
        f"{drift}<p style='animation: drift 600s linear'>walrus4821</p>"
    )

    assert (reply.screenshot_id, reply.metadata["screenshotError"]["code"]) == ("", "SCREENSHOT_FAILED")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(st.sampled_from("ab<>&\"' \\/%+é😀$.*"), min_size=1, max_size=8), st.integers(0, 40))
def test_no_usual_spelling_survives_and_no_cut_leaves_a_part(middle, length):
    secret = f"QQ{middle}ZZ"
    redactor = Redactor([secret])

    for spell in (str, html.escape, quote, quote_plus, json.dumps, str.upper):
        text = f"1234 {spell(secret)} 5678"
        assert redactor.text(text).replace('"', "") == "1234 [secret] 5678"
        assert "Q" not in redactor.excerpt(text, length)
