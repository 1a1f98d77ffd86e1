"""Pages that hang or mislead other tools."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from tests.executor.browser.conftest import BOTH_ENGINES
from tests.support.installation import eventually


@BOTH_ENGINES
def test_an_alert_during_load_is_answered_and_reported(browser):
    reply = browser.show("<script>alert('Welcome')</script><h1>After</h1>")

    assert "<h1>After</h1>" in reply.dom
    assert reply.metadata["dialogs"] == [{"type": "alert", "message": "Welcome"}]


def test_confirm_and_prompt_follow_the_policy_or_the_command(start):
    page = "<button onclick=\"document.title = [confirm('Sure?'), prompt('Name?', 'x')]\">b</button>"
    cautious, eager = start(), start(dialogs="accept")
    cautious.show(page)
    eager.show(page)

    assert cautious.ok("CLICK_ELEMENT", selector="button", promptText="Ada").metadata["title"] == "true,Ada"
    assert cautious.ok("CLICK_ELEMENT", selector="button").metadata["title"] == "false,"
    assert eager.ok("CLICK_ELEMENT", selector="button").metadata["title"] == "true,x"


@pytest.mark.parametrize(
    "opener", ["<a href={} target=_blank>go</a>", "<a onclick=\"window.open('{}')\">go</a>"]
)
def test_a_click_that_opens_a_tab_reports_it_in_the_same_reply(browser, site, opener, monkeypatch):
    monkeypatch.setattr("executor.browser.tabs._POPUP_SECONDS", 20)
    popup = site.page("<button onclick=window.close()>Done</button>", delay=0.2)
    first = browser.show(opener.format(popup)).metadata["url"]

    tabs = browser.ok("CLICK_ELEMENT", selector="a").metadata["tabs"]
    assert tabs == [{"url": first, "active": True}, {"url": popup, "active": False}]
    assert "Done" in browser.ok("SWITCH_TAB", tab=1).dom

    browser.ok("CLICK_ELEMENT", selector="button")
    browser.ok("WAIT", url=first)
    assert browser.ok("GET_DOM").metadata["tabs"] == [{"url": first, "active": True}]


def test_a_tab_whose_site_has_not_answered_is_announced(browser, site, monkeypatch):
    monkeypatch.setattr("executor.browser.tabs._POPUP_SECONDS", 0)
    browser.show(f"<a href={site.stalled()} target=_blank>go</a>")

    assert "asked for a new tab" in browser.ok("CLICK_ELEMENT", selector="a").metadata["warnings"][0]


@BOTH_ENGINES
def test_tabs_open_switch_and_close(browser, site):
    browser.show("first")
    assert "second" in browser.ok("NEW_TAB", url=site.page("second")).dom
    assert "first" in browser.ok("GET_DOM", tab=0).dom
    assert browser.error("SWITCH_TAB", tab=5).code == "TAB_NOT_FOUND"
    assert "first" in browser.ok("CLOSE_TAB").dom
    assert browser.ok("CLOSE_TAB").metadata["tabs"] == [{"url": "about:blank", "active": True}]


@BOTH_ENGINES
def test_a_page_that_redirects_itself_is_read_again_and_the_action_is_not_repeated(browser, site):
    hop = site.page("<h1>End</h1>")
    for delay in (0, 5, 15):
        hop = site.page(f"<script>setTimeout(() => location = '{hop}', {delay})</script>hop")
    order = site.redirect(hop)
    browser.show(f"<form method=post action={order}><button>Order</button></form>")

    reply = browser.ok("CLICK_ELEMENT", selector="button")

    assert "Order" not in reply.dom
    browser.ok("ASSERT_TEXT", text="End")
    assert site.hits(order) == 1


def test_a_page_that_reloads_for_ever_still_gets_a_reply_and_can_be_left(browser):
    assert "again" in browser.show("again<script>setTimeout(() => location.reload(), 30)</script>").dom
    assert "Elsewhere" in browser.show("Elsewhere").dom


def test_the_old_page_cannot_win_over_open_page(browser, site):
    target = site.page("Wanted", "/target", delay=15)
    browser.show(f"""<script>onbeforeunload = () => {{
        onbeforeunload = null;
        const poll = () => fetch('/asked').then(reply => reply.ok ? location = '{site.page("Old")}' : poll());
        poll() }}</script>""")

    with ThreadPoolExecutor() as pool:
        opening = pool.submit(browser.ok, "OPEN_PAGE", url=f"{site.redirect(target)}#part")
        eventually(lambda: site.hits(target))
        site.page("Wanted", "/target")
        site.page(path="/asked")
        reply = opening.result()

    assert (reply.metadata["url"], reply.metadata["status"]) == (f"{target}#part", 200)
    assert "Wanted" in reply.dom


def test_requests_that_never_finish_make_room_for_a_navigation(start, site):
    browser, stalled = start(timeouts={"resources": 300}), site.stalled()
    images = "".join(f"<img src={stalled}?{number}>" for number in range(40))
    browser.show(f"<a href={site.page('Arrived')}>Next</a>{images}")
    eventually(lambda: site.hits(stalled) >= 6)

    reply = browser.ok("CLICK_ELEMENT", selector="a")

    assert "Arrived" in reply.dom
    assert "were dropped" in reply.metadata["warnings"][0]


def test_a_whole_page_screenshot_does_not_close_a_menu_that_listens_for_a_resize(browser):
    browser.show("""<body style=height:3000px><button onclick="list.hidden = false">Open</button>
        <p id=list hidden>Item</p>
        <script>onresize = visualViewport.onresize = () => list.hidden = true</script>""")

    browser.ok("CLICK_ELEMENT", selector="button")

    browser.ok("GET_DOM")
    browser.ok("ASSERT_VISIBLE", selector="#list", timeout=0)


@BOTH_ENGINES
def test_a_font_and_an_image_that_never_load_cost_only_a_warning(start, site):
    browser = start(timeouts={"resources": 300})
    reply = browser.show(f"""<style>@font-face {{ font-family: slow; src: url({site.stalled()}) }}</style>
        <script>var performance = "good"</script>
        <button style=font-family:slow onclick="this.id = 'hit'">Usable</button><img src={site.stalled()}>""")

    assert reply.screenshot_id
    assert "still loading" in reply.metadata["warnings"][0]
    clicked = browser.ok("CLICK_ELEMENT", selector="button")
    assert 'id="hit"' in clicked.dom
    assert clicked.metadata["warnings"] == []


def test_a_script_that_never_loads_leaves_what_came_before_it_usable(start, site):
    reply = start(timeouts={"resources": 300}).show(f"<h1>Top</h1><script src={site.stalled()}></script>")

    assert "<h1>Top</h1>" in reply.dom
    assert reply.screenshot_id


def test_a_stylesheet_that_never_loads_is_given_up_on(start, site):
    browser = start(timeouts={"resources": 300, "screenshot": 3000})

    reply = browser.show(f"""<script>function stop() {{ document.title = 'called' }}</script>
        <link rel=stylesheet href={site.stalled()}><h1>Plain</h1>""")

    assert reply.screenshot_id
    assert reply.metadata["title"] == ""


def test_a_screenshot_that_fails_does_not_fail_the_action(start, tmp_path):
    (tmp_path / "file").touch()
    reply = start(screenshots={"directory": tmp_path / "file"}).show("fine")

    assert reply.screenshot_id == ""
    assert reply.metadata["screenshotError"]["code"] == "SCREENSHOT_FAILED"


@pytest.mark.parametrize(("engine", "kind"), [("chromium", "png"), ("chromium", "jpeg"), ("firefox", "png")])
def test_a_very_tall_page_is_capped_and_marked(start, site, kind):
    url = site.page("<body style='margin:0;height:50000px'><div style='height:9000px;background:#00f'>")
    result = start(screenshots={"format": kind}).run("OPEN_PAGE", url=url)

    image = Image.open(io.BytesIO(result.screenshot.data)).convert("RGB")
    assert image.height == 8000
    assert image.getpixel((600, 7990))[0] < 10
    assert result.response.metadata["screenshot"]["truncated"] is True


@BOTH_ENGINES
def test_a_server_that_never_answers_times_out_and_the_session_goes_on(browser, site):
    browser.show("before")

    assert browser.error("OPEN_PAGE", url=site.stalled(), timeout=300).code == "PAGE_LOAD_TIMEOUT"
    assert "after" in browser.show("after").dom


def test_a_script_that_never_ends_meets_the_command_limit(start, manager):
    browser = start()
    browser.show("<button onclick='while (true);'>spin</button>")
    timeouts = manager.get_session(browser.id).config.timeouts
    timeouts.command = 1500

    assert not browser.run("CLICK_ELEMENT", selector="button").response.success
    timeouts.command = 30_000
    assert "after" in browser.show("after").dom


@BOTH_ENGINES
def test_a_page_with_globals_named_like_the_browsers_is_still_measured_and_masked(start):
    browser = start(secrets={"pin": "open-sesame"})
    browser.show("""<body style="margin:0;height:3000px">
        <p style="position:absolute;top:900px;margin:0">open-sesame</p>
        <script>let scrollY = 0; function scrollX() {} class Range {}</script>""")
    browser.ok("SCROLL", y=500)

    result = browser.run("GET_DOM", selector="p")

    assert result.response.metadata["scroll"] == {"x": 0, "y": 500}
    assert result.response.metadata["target"]["y"] == 900
    image = Image.open(io.BytesIO(result.screenshot.data)).convert("RGB")
    assert image.crop((0, 900, 60, 912)).getcolors() == [(720, (0x1F, 0x24, 0x30))]


def test_text_is_read_from_web_components_too(browser):
    browser.show("""<h1>Cart</h1><cart-total>12 <s hidden>15</s><i slot=unused>spare</i></cart-total><script>
        document.querySelector('cart-total').attachShadow({mode: 'open'}).innerHTML =
            '<style>b { color: red }</style><b>Total:</b> <slot>none</slot>EUR'</script>""")

    browser.ok("ASSERT_TEXT", text="Cart Total: 12 EUR", exact=True)
    saved = browser.ok("SAVE_VARIABLE", selector="cart-total", variableName="total")
    assert saved.metadata["variable"]["value"] == "Total: 12 EUR"


def test_a_navigation_that_is_cut_short_says_so(browser, site):
    before = browser.show("before").metadata["url"]

    reply = browser.ok("OPEN_PAGE", url=site.page(status=204))

    assert reply.metadata["url"] == before
    assert "was cut short" in reply.metadata["warnings"][0]
