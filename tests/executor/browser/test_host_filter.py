"""A session reaches only its hosts. Every server here is the test's own, on loopback."""

import socket
import socketserver
import tempfile
import threading
from types import SimpleNamespace

import pytest
from websockets.sync.server import serve

from tests.executor.browser.conftest import BOTH_ENGINES
from tests.executor.browser.site import Handler, Site, self_signed
from tests.support.installation import eventually


def blocked_from(reply, browser):
    """What `reply` reports as blocked, or else the first later reply that reports anything."""
    return reply.metadata["blocked"] or eventually(lambda: browser.ok("GET_DOM").metadata["blocked"])


@BOTH_ENGINES
def test_no_subresource_worker_or_socket_reaches_another_host(browser, site, other_site):
    away = other_site.origin
    worker = site.page(
        f"fetch('{away}/worker').finally(() => postMessage(1))", headers={"Content-Type": "text/javascript"}
    )
    first = browser.show(f"""<link rel=stylesheet href={away}/css><img src={site.redirect(f"{away}/image")}>
        <iframe src={away}/frame></iframe><body><script>
        Promise.allSettled([
          fetch('{away}/fetch'), fetch('https://{other_site.host}/'),
          new Promise(done => new WebSocket('ws://{other_site.host}/socket').onclose = done),
          new Promise(done => new Worker('{worker}').onmessage = done),
        ]).then(() => document.body.append('all ' + 'tried'))</script>""")
    blocked = first.metadata["blocked"] + browser.ok("WAIT", text="all tried").metadata["blocked"]

    assert other_site.requests == []
    assert {f"{away}/{path}" for path in ("css", "image", "frame", "fetch", "worker")} <= set(blocked)
    assert any(url.startswith(("ws://", "https://")) for url in blocked)


@BOTH_ENGINES
def test_navigation_redirects_and_pop_ups_stop_at_the_filter(browser, site, other_site):
    away = other_site.page("private")
    for url in (away, site.redirect(away), f"http://{site.host}@{other_site.host}/"):
        reply = browser.run("OPEN_PAGE", url=url).response
        assert reply.error.code == "HOST_NOT_ALLOWED"
        assert other_site.host in reply.metadata["blocked"][0]

    browser.show(f"<a href={away} target=_blank>pop</a>")
    clicked = browser.ok("CLICK_ELEMENT", selector="a")
    assert away in blocked_from(clicked, browser)
    assert other_site.requests == []


def test_local_files_are_never_opened(browser, tmp_path):
    file = tmp_path / "private.html"
    file.write_text("private words")
    for url in (file.as_uri(), f"view-source:{file.as_uri()}", " FILE:" + str(file), "data:text/html,x"):
        assert browser.error("OPEN_PAGE", url=url).code == "HOST_NOT_ALLOWED"

    browser.show(f"<a href={file.as_uri()}>file</a>")
    clicked = browser.ok("CLICK_ELEMENT", selector="a")
    assert "private words" not in clicked.dom
    assert blocked_from(clicked, browser) == [file.as_uri()]


def test_a_redirect_to_a_local_file_is_reported(browser, site, tmp_path):
    file = (tmp_path / "private.html").as_uri()

    assert browser.show(f"<iframe src={site.redirect(file)}></iframe>").metadata["blocked"] == [file]
    reply = browser.run("OPEN_PAGE", url=site.redirect(file)).response
    assert (reply.error.code, reply.metadata["blocked"]) == ("HOST_NOT_ALLOWED", [file])


def test_a_forbidden_port_stays_closed_under_every_name_of_this_machine(start, other_site):
    names = ["127.0.0.1", "localhost", "app.localhost"]
    browser = start(hosts=[f"{name}:*" for name in names], forbidden_hosts=[f"localhost:{other_site.port}"])

    for name in names:
        assert browser.error("OPEN_PAGE", url=f"http://{name}:{other_site.port}/").code == "HOST_NOT_ALLOWED"
    assert other_site.requests == []


def test_service_workers_and_webrtc_do_not_get_past(browser, site, other_site):
    script = f"oninstall = event => event.waitUntil(fetch('{other_site.origin}/sw').catch(() => 0))"
    worker = site.page(script, headers={"Content-Type": "text/javascript"})
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.1", 0))
        stun.setblocking(False)
        browser.show(f"""<body><script>(async () => {{
            await navigator.serviceWorker.register('{worker}'); await navigator.serviceWorker.ready;
            const urls = 'stun:127.0.0.1:{stun.getsockname()[1]}';
            const peer = new RTCPeerConnection({{iceServers: [{{urls}}]}});
            peer.createDataChannel('x'); await peer.setLocalDescription();
            setTimeout(() => document.body.append('all ' + 'tried'), 300) }})()</script>""")
        browser.ok("WAIT", text="all tried", timeout=20_000)

        with pytest.raises(BlockingIOError):
            stun.recv(100)
    assert other_site.requests == []


def test_an_allowed_websocket_works(start, site):
    with serve(lambda connection: connection.send("pushed"), "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.socket.getsockname()[1]}"
        browser = start(hosts=[site.host, host])
        browser.show(
            f"<p id=p><script>new WebSocket('ws://{host}').onmessage = m => p.append(m.data)</script>"
        )

        browser.ok("WAIT", text="pushed")


def test_https_is_tunnelled_to_allowed_hosts_only(start, site, tmp_path):
    with Site(self_signed(tmp_path)) as secure:
        url = secure.page("sealed")

        assert (
            start(ignoreHttpsErrors=True).error("OPEN_PAGE", url=site.redirect(url)).code
            == "HOST_NOT_ALLOWED"
        )
        assert "ERR_CERT" in start(hosts=[secure.host]).error("OPEN_PAGE", url=url).message
        assert secure.requests == []
        trusting = start(hosts=[secure.host], ignoreHttpsErrors=True)
        assert "sealed" in trusting.ok("OPEN_PAGE", url=url).dom
        to_file = secure.redirect((tmp_path / "site.pem").as_uri())
        reply = trusting.run("OPEN_PAGE", url=to_file).response
        assert (reply.error.code, reply.metadata["blocked"]) == ("HOST_NOT_ALLOWED", [to_file])


def test_a_host_can_stand_for_a_unix_socket(start):
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/app", Handler) as app,
    ):
        app.daemon_threads = True
        app.site = SimpleNamespace(
            pages={"/in": (200, {}, "sandboxed", 0)}, requests=[], closing=threading.Event()
        )
        threading.Thread(target=app.serve_forever, args=(0.02,), daemon=True).start()
        browser = start(hosts=["app.test:8000"], sockets={"app.test:8000": f"{folder}/app"})

        assert "sandboxed" in browser.ok("OPEN_PAGE", url="/in").dom
        app.shutdown()
