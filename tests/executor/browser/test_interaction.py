import re

from tests.executor.browser.conftest import BOTH_ENGINES

CONTROLS = """<form action=/sent onchange="out.textContent = new URLSearchParams(new FormData(this))">
<label>City <input name=city placeholder="Where to"></label>
<select name=size><option value=s>Small<option value=l>Large</select>
<input type=checkbox name=gift data-testid=gift></form>
<b onmouseenter="this.textContent = 'hovered'">point</b><p id=out></p>"""


@BOTH_ENGINES
def test_select_check_hover_press_and_history(browser, site):
    site.page("<h1>Sent</h1>", "/sent")
    form = browser.show(CONTROLS).metadata["url"]
    browser.ok("INPUT_TEXT", selector="label=City", text="Oslo")
    browser.ok("SELECT_OPTION", selector="//select", value="Large")
    assert "size=l&amp;gift=on" in browser.ok("CHECK", selector="testid=gift").dom
    assert "gift=on" not in browser.ok("UNCHECK", selector="role=checkbox").dom
    assert ">hovered<" in browser.ok("HOVER", selector="text=point").dom

    assert "<h1>Sent</h1>" in browser.ok("PRESS_KEY", selector="placeholder=Where", key="Enter").dom
    browser.ok("ASSERT_URL", url="/sent?city=Oslo&size=l")
    assert browser.ok("GO_BACK").metadata["url"] == form
    assert "Sent" in browser.ok("GO_FORWARD").dom
    assert browser.ok("RELOAD").metadata["navigated"]


def test_upload_takes_supplied_bytes_through_an_input_or_a_button(browser):
    browser.show("""<input type=file id=f hidden
        onchange="files[0].text().then(t => out.append(files[0].name, t))">
        <button onclick="f.click()">Pick</button><p id=out></p>""")
    browser.ok("UPLOAD_FILE", selector="#f", files=[{"name": "a.txt", "content": "one"}])
    browser.ok("ASSERT_TEXT", text="a.txtone")
    browser.ok("UPLOAD_FILE", selector="button", files=[{"name": "b.txt", "contentBase64": "dHdv"}])
    browser.ok("ASSERT_TEXT", text="b.txttwo")


def test_scroll_and_a_click_below_the_fold_keep_the_window_size(browser):
    browser.show("""<body style=margin:0><div style=height:3000px></div>
        <button style=display:block
          onclick="this.textContent = innerWidth + 'x' + innerHeight">far</button>""")
    assert browser.ok("SCROLL", y=500).metadata["scroll"] == {"x": 0, "y": 500}

    clicked = browser.ok("CLICK_ELEMENT", selector="button")
    assert ">1280x720<" in clicked.dom
    assert clicked.metadata["target"]["y"] == 3000


def test_a_click_waits_for_a_late_covered_or_disabled_element(browser):
    browser.show("""<div id=veil style="position:fixed;inset:0" onclick="document.title = 'veil'"></div>
        <body><script>setTimeout(() => {
          document.body.insertAdjacentHTML('beforeend',
            `<button id=b disabled onclick="document.title='hit'">b`);
          setTimeout(() => b.disabled = false, 200); setTimeout(() => veil.remove(), 400) }, 200)</script>""")

    assert browser.ok("CLICK_ELEMENT", selector="#b").metadata["title"] == "hit"


def test_a_click_waits_for_a_slow_next_page(start, site):
    browser = start(timeouts={"element": 100})
    browser.show(f"<a href={site.page('<h1>Late</h1>', delay=2.3)}>next</a>")

    assert "<h1>Late</h1>" in browser.ok("CLICK_ELEMENT", selector="a").dom


def test_typing_replaces_the_text_of_every_kind_of_field(browser):
    browser.show("""<body oninput="document.title = event.target.value ?? event.target.innerText">
        <input id=plain value=old><textarea id=area>old</textarea><input id=day type=date>
        <p id=rich contenteditable>old</p><p style=height:2000px></p><input id=far value=old>""")

    for field, text in [
        ("plain", "né 😀"),
        ("plain", ""),
        ("area", "new"),
        ("day", "2030-01-02"),
        ("rich", "r"),
        ("far", "f"),
    ]:
        assert browser.ok("INPUT_TEXT", selector=f"#{field}", text=text).metadata["title"] == text


def test_a_click_that_leaves_the_page_replies_with_the_next_one(browser, site):
    target = site.page("<h1>Next</h1>", delay=0.1)
    for control in (
        f"<a id=go href={target}>go</a>",
        f"<form method=post action={target}><button id=go>go</button></form>",
        f"<button id=go onclick=\"location = '{target}'\">go</button>",
    ):
        browser.show(control)
        assert "<h1>Next</h1>" in browser.ok("CLICK_ELEMENT", selector="#go").dom
    assert site.hits(target) == 3

    browser.show("<a href=#part>go</a>")
    assert browser.ok("CLICK_ELEMENT", selector="a").metadata["url"].endswith("#part")


def test_an_answer_without_content_leaves_the_page_usable(browser, site):
    download = site.page("a,b", headers={"Content-Disposition": "attachment"})
    browser.show(f"<a id=empty href={site.page(status=204)}>x</a> <a id=file href={download}>y</a>")

    assert 'id="empty"' in browser.ok("CLICK_ELEMENT", selector="#empty", timeout=0).dom
    assert 'id="empty"' in browser.ok("CLICK_ELEMENT", selector="#file").dom


@BOTH_ENGINES
def test_snapshot_references_can_be_clicked_and_are_kept_as_selectors(browser):
    page = "<h1>Cart</h1><button onclick=\"this.textContent = 'Paid'\">Pay</button><button>Leave</button>"
    browser.show(page)
    reply = browser.ok("GET_SNAPSHOT")
    assert reply.dom == ""
    reference = re.search(r'button "Pay" \[ref=(\w+)\]', reply.metadata["snapshot"])[1]

    clicked = browser.run("CLICK_ELEMENT", ref=reference, snapshot=True)
    assert 'button "Paid"' in clicked.response.metadata["snapshot"]

    browser.show(page)
    assert browser.error("CLICK_ELEMENT", ref="e999", timeout=0).code == "SELECTOR_NOT_FOUND"
    assert ">Paid<" in browser.ok("CLICK_ELEMENT", selector=clicked.command.parameters.selector).dom


def test_elements_in_frames_and_shadow_roots(browser, site):
    inner = site.page("<button onclick=\"top.document.title = 'framed'\">in</button>")
    browser.show(f"""<iframe src={inner}></iframe><div id=host></div><script>
        host.attachShadow({{mode: 'open'}}).innerHTML =
          `<i onclick="document.title = 'shadow'">s</i>`</script>""")

    assert browser.ok("CLICK_ELEMENT", frame="iframe", selector="button").metadata["title"] == "framed"
    assert browser.ok("CLICK_ELEMENT", selector="#host i").metadata["title"] == "shadow"


def test_assertions_wait_and_say_what_they_found(browser):
    browser.show("""<p id=state>Saving</p><i hidden>ghost</i>
        <script>setTimeout(() => state.textContent = 'Saved  twice', 300)</script>""")
    browser.ok("WAIT", text="Saved twice")
    browser.ok("ASSERT_VISIBLE", selector="#state")
    browser.ok("ASSERT_HIDDEN", selector="i")

    failure = browser.error("ASSERT_TEXT", selector="#state", text="Saved", exact=True, timeout=0)
    assert failure.message == "Expected '#state' to show 'Saved', but it shows 'Saved twice'"
    for action, parameters in [
        ("ASSERT_TEXT", {"text": "ghost"}),
        ("ASSERT_TEXT", {"selector": "i", "text": "ghost"}),
        ("ASSERT_VISIBLE", {"selector": "i"}),
        ("ASSERT_HIDDEN", {"selector": "#state"}),
        ("ASSERT_URL", {"url": "/elsewhere"}),
    ]:
        assert browser.error(action, timeout=0, **parameters).code == "ASSERTION_FAILED"


def test_console_errors_and_failed_requests_are_reported_once(browser, site):
    reply = browser.show("<img src=/missing.png><script>console.error('bad state'); nowhere()</script>")

    texts = [entry["text"] for entry in reply.metadata["consoleErrors"]]
    assert {"bad state", "nowhere is not defined"} <= set(texts)
    missing = {"url": f"{site.origin}/missing.png", "method": "GET", "status": 404}
    assert reply.metadata["failedRequests"] == [missing]
    assert browser.ok("GET_DOM").metadata["failedRequests"] == []
