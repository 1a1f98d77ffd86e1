"""A person, in a real browser on the dashboard, helps an agent and tries a proposal."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.executor.browser.site import Site, self_signed
from tests.ricefactor.pages.site import launch
from tests.support.installation import eventually, new_installation
from tests.support.repos import git, make_repository, new_file_patch
from tests.support.sandbox import needs_sandbox

CODE = "739184"
GATE = "<form action=/in><input name=code style='width: 100vw; height: 100vh' oninput='console.error(value)'>"
BOARD = """<body style="margin: 0; display: grid; grid: 100vh / 1fr 1fr">
<div id=card draggable=true>Card</div>
<div id=done ondragover="event.preventDefault()" ondrop="this.append(' and dropped')">Done</div>
"""
PASSWORD = "walrus4821"
SIGN_IN = """<form action=in.html style="display: grid; height: 100vh; font-size: 40px">
<input name=user><input name=key type=password><button>Sign in</button></form>"""
#: It repeats the password in red, and knows the right one only backwards.
SIGNED_IN = f"""<h1 id=words></h1><p id=echo style="color: red; font: bold 60px sans-serif"></p><script>
echo.textContent = new URLSearchParams(location.search).get("key");
const backwards = [...echo.textContent].reverse().join("");
words.textContent = backwards == "{PASSWORD[::-1]}" ? "Welcome" : "Wrong"</script>"""
HTTPS_SERVER = """import os, ssl
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), SimpleHTTPRequestHandler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("site.pem")
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
"""


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    """An installation, and a page on which a reviewer has signed in."""
    expect.set_options(timeout=90_000)
    with (
        new_installation(tmp_path_factory.mktemp("live") / "home") as installation,
        sync_playwright() as playwright,
    ):
        installation.up()
        page = launch(playwright).new_page(base_url=installation.url)
        page.set_default_timeout(90_000)
        page.goto(installation.sign_in_link)
        yield installation, page


def window(page):
    expect(page.get_by_role("heading", name="You have the controls")).to_be_visible()
    image = page.get_by_alt_text("The browser's window")
    expect(image).to_be_visible()
    return image


def save_walkthrough(page, api, name):
    page.get_by_role("button", name="Save as walkthrough").click()
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Walkthrough saved")).to_be_visible()
    api.delete(f"/sessions/{page.url.split('/')[-2]}")


def walk_next_revision(api, artifact, name):
    """Revise the proposal, and return what the walkthrough found."""
    patch = api.get(artifact).json()["diff"] + new_file_patch("NOTES.md")
    api.post(f"{artifact}/revisions", json={"patch": patch}).raise_for_status()

    def walked():
        found = [
            each
            for each in api.get(f"{artifact}/checks?wait=20").json()["comparisons"]
            if each["name"] == name
        ]
        return found and found[0]["status"] not in ("queued", "running") and found[0]

    return eventually(walked, 240)


def try_change(page, api, root, name, old, new):
    """Propose a change to one file of a served repository, and try it. Returns the proposal's path."""
    (root / name).write_text((root / name).read_text().replace(old, new))
    patch = git(root, "diff")
    git(root, "restore", ".")
    artifact = f"/artifacts/{api.post('/artifacts', json={'repo': root.name, 'patch': patch}).json()['id']}"
    page.goto(f"{artifact}/")
    page.get_by_role("button", name="Try it").click()
    return artifact


def test_a_person_types_a_one_time_code_that_is_stored_nowhere(dashboard, tmp_path):
    installation, page = dashboard
    agent = installation.client(installation.token("helper", "agent"))
    with Site(self_signed(tmp_path)) as site, ThreadPoolExecutor() as pool:
        site.page("<h1>Welcome</h1><script>document.write(location.search)</script>", "/in")
        page.goto("/sessions/access/")
        page.get_by_label("Hosts").first.fill(site.host)
        page.get_by_role("button", name="Allow").click()
        expect(page.get_by_text("Added.")).to_be_visible()
        opened = agent.post("/sessions", json={"hosts": [site.host], "ignoreHttpsErrors": True}).json()
        path = f"/sessions/{opened['sessionId']}"

        def send(action, **parameters):
            while True:
                reply = agent.post(
                    f"{path}/commands", json={"action": action, "parameters": parameters}
                ).json()
                if reply["success"] or reply["error"]["code"] != "PERSON_IN_CONTROL":
                    return reply

        send("OPEN_PAGE", url=site.page(GATE))
        assert send("ASK_PERSON", message="Enter the <b>code</b>")["success"]
        following = pool.submit(send, "ASSERT_TEXT", text="Welcome")
        page.goto("/")
        expect(page.get_by_text("Enter the <b>code</b>")).to_be_visible()
        page.locator(".inbox-row", has_text="Calls for help").get_by_role("link").click()
        page.get_by_role("button", name="Take over").click()
        window(page).click()
        page.keyboard.type(CODE)
        page.keyboard.press("Enter")
        eventually(lambda: f"/in?code={CODE}" in [each[1] for each in site.requests])
        assert not following.done()
        page.get_by_role("button", name="Hand back").click()

        reply = following.result(120)
        assert (reply["success"], reply["metadata"]["url"]) == (True, f"{site.origin}/in?code=[secret]")
        seen = [reply, send("GET_NETWORK"), send("GO_BACK"), agent.delete(path).json()]
        seen += [agent.get(f"{path}/steps").text, agent.get(f"/runs/{seen[-1]['runId']}/logs").text]

    assert CODE not in repr(seen) + installation.output()
    stored = [each for each in installation.home.rglob("*") if each.is_file() and each.suffix != ".png"]
    assert [each for each in stored if f"code={CODE}".encode() in each.read_bytes()] == []
    page.goto("/audit/?q=session")
    expect(page.get_by_text("Taken over: Browse").first).to_be_visible()
    expect(page.get_by_text("Handed back: Browse").first).to_be_visible()


@needs_sandbox
def test_a_drag_in_an_app_that_serves_https_becomes_its_first_walkthrough(dashboard, tmp_path):
    installation, page = dashboard
    api = installation.client(installation.token("chief", "admin"))
    self_signed(tmp_path)
    files = {"index.html": BOARD, "serve.py": HTTPS_SERVER, "site.pem": (tmp_path / "site.pem").read_text()}
    root = make_repository(tmp_path / "board", files)
    installation.json("repo", "add", str(root))
    installation.json("check", "serve", "python3 serve.py", "--repo", str(root))

    artifact = try_change(page, api, root, "index.html", "and dropped", "and lost")
    frame = window(page)
    frame.drag_to(
        frame,
        source_position={"x": 40, "y": 90},
        target_position={"x": frame.bounding_box()["width"] - 40, "y": 90},
        steps=5,
    )
    expect(page.locator(".gestures li")).to_contain_text(
        ["Open https://", 'Drag div[id="card"] to div[id="done"]']
    )
    save_walkthrough(page, api, "Move a card")

    assert "and lost" in repr(walk_next_revision(api, artifact, "Move a card"))


@needs_sandbox
def test_a_saved_walkthrough_signs_in_with_a_password_that_is_kept_nowhere_in_clear(dashboard, tmp_path):
    installation, page = dashboard
    api = installation.client(installation.token("keeper", "admin"))
    root = make_repository(tmp_path / "members", {"index.html": SIGN_IN, "in.html": SIGNED_IN})
    installation.json("repo", "add", str(root))
    installation.json("check", "serve", "python3 -m http.server $PORT", "--repo", str(root))

    artifact = try_change(page, api, root, "in.html", "Welcome", "Hello again")
    window(page).click(position={"x": 40, "y": 20})
    for key in [*"admin", "Tab", *"walrus421", "ArrowLeft", "ArrowLeft", "8", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".gestures li")).to_contain_text(
        ["Open http", "Click ", "“admin”", "Press Tab", "“${typed_password}”", "Press Enter"]
    )
    trial = f"/sessions/{page.url.split('/')[-2]}"
    log = f"/runs/{api.get(trial).json()['runId']}/logs"
    eventually(lambda: "in.html?user=admin&key=[secret]" in api.get(log).text)
    page.get_by_label("A note for the author").fill("Signed in")
    page.get_by_role("button", name="Send with a screenshot").click()
    expect(page.get_by_text("Sent as a comment")).to_be_visible()
    page.wait_for_load_state()
    sent = api.get(f"{trial}/steps").json()["items"][0]
    save_walkthrough(page, api, "Sign in")
    walked = walk_next_revision(api, artifact, "Sign in")

    assert "Hello again" in repr(walked)
    comments = repr(api.get(artifact).json()).replace("\\n", "\n")
    assert "Signed in\n\nScreenshot of the app with the change" in comments
    seen = [walked, sent, page.content(), api.get("/repos/members/checks").text, installation.output()]
    assert "walrus4" not in repr(seen)
    files = [each for folder in (installation.home, root) for each in folder.rglob("*") if each.is_file()]
    assert [each for each in files if b"walrus4" in each.read_bytes()] == []
    pictures = [api.get(f"/screenshots/{sent['screenshotId']}").content]
    last = walked["report"]["steps"][-1]["after"]["image"]
    pictures.append(api.get(f"{artifact}/comparisons/{walked['id']}/{last}").content)
    for picture in pictures:
        colours = [colour for _, colour in Image.open(io.BytesIO(picture)).convert("RGB").getcolors(1 << 20)]
        assert ((255, 0, 0) in colours, (0x1F, 0x24, 0x30) in colours) == (False, True)


ORDER = """<body style="margin: 0"><h1 style="position: fixed; left: 700px">Order tea</h1>
<select style="width: 300px; height: 200px"
onchange="location = '/in?' + [value, confirm('Order <b>' + value + '?')]">
<option>Assam<option>Sencha</select>"""


def test_a_person_on_a_phone_picks_an_option_answers_a_dialog_and_compares_pictures(dashboard):
    installation, desk = dashboard
    phone = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
    state = desk.context.storage_state()
    page = desk.context.browser.new_page(base_url=installation.url, storage_state=state, **phone)
    api = installation.client(installation.token("buyer", "reviewer"))
    with Site() as site, page:
        site.page("<title>Thanks</title>", "/in")
        path = f"/sessions/{api.post('/sessions', json={'hosts': [site.host]}).json()['sessionId']}"
        api.get(f"{path}?wait=60")
        api.post(f"{path}/commands", json={"action": "OPEN_PAGE", "parameters": {"url": site.page(ORDER)}})
        page.goto(f"{path}/")
        page.get_by_role("button", name="Take over").tap()
        assert window(page).bounding_box()["width"] == 1280
        window(page).tap(position={"x": 100, "y": 100})
        page.get_by_label("Option", exact=True).select_option(label="Sencha")
        page.get_by_role("button", name="OK").tap()
        expect(page.get_by_text("Order <b>Sencha?")).to_be_visible()
        page.get_by_role("button", name="OK").tap()
        eventually(lambda: "/in?Sencha,true" in [each[1] for each in site.requests])
        page.get_by_role("button", name="Hand back").tap()
        api.post(f"{path}/commands", json={"action": "GET_DOM"})
        api.delete(path)

        page.goto(f"/screenshots/?session={path.rpartition('/')[2]}")
        for action in ("OPEN_PAGE", "GET_DOM"):
            page.locator("select[name=action]").select_option(action)
            expect(page.locator(".shot-pick input:not(:checked)")).to_have_count(1)
            expect(page.locator(".shot")).to_have_count(1)
            page.locator(".shot-pick input").check()
        page.get_by_role("button", name="Compare").tap()
        expect(page.locator("[data-slider]")).to_be_visible()
