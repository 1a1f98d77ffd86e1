"""What the live view costs a session's steps, and how soon it shows a key press.

    python -m benchmarks.live_view

Rounds of twenty steps take turns with no viewer and with three, who ask for each next frame at once. Then a
reviewer takes over and presses forty keys. Each is timed from the socket's message until a frame arrives that
differs, on a page that changes only with a key. Medians are compared.
"""

import json
import re
import statistics
import threading
import time
from contextlib import ExitStack, suppress

import httpx
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

from benchmarks.apply import server
from tests.executor.browser.site import Site

PAGE = "<h1 id=out>0</h1><input id=note style='caret-color: transparent' oninput='out.textContent++'>"
NEXT = json.dumps({"kind": "next"})


def watch(socket: ClientConnection) -> None:
    with suppress(ConnectionClosed):
        for _ in socket:
            socket.send(NEXT)


def main() -> None:
    with server() as (_, installation, api), Site() as site:
        session = api("/sessions", hosts=[site.host], screenshots={"fullPage": False})["sessionId"]
        address = f"{installation.url.replace('http', 'ws')}/ws/sessions/{session}"

        def step(action: str, **parameters: str) -> float:
            began = time.perf_counter()
            assert api(f"/sessions/{session}/commands", action=action, parameters=parameters)["success"]
            return time.perf_counter() - began

        browser = httpx.Client(base_url=installation.url, follow_redirects=True)
        browser.get(installation.sign_in_link)
        cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}
        step("OPEN_PAGE", url=site.page(PAGE))
        seconds: dict[int, list[float]] = {0: [], 3: []}
        for viewers in [0, 3] * 5:
            with ExitStack() as stack:
                for _ in range(viewers):
                    socket = stack.enter_context(connect(address, additional_headers=cookies, proxy=None))
                    threading.Thread(target=watch, args=[socket], daemon=True).start()
                time.sleep(1.2)
                seconds[viewers] += [step("INPUT_TEXT", selector="#note", text=f"{n}") for n in range(20)]

        token = re.findall(r'csrfmiddlewaretoken" value="(\w+)', browser.get(f"/sessions/{session}/").text)[0]
        browser.post(f"/sessions/{session}/control/", data={"csrfmiddlewaretoken": token}).raise_for_status()
        presses = []
        with connect(address, additional_headers=cookies, proxy=None) as socket:
            assert "image" in json.loads(socket.recv())
            for number in range(40):
                socket.send(NEXT)
                with suppress(TimeoutError):  # Until the page is still, so that no older frame is on its way.
                    while socket.recv(0.25 + number / 400):
                        socket.send(NEXT)
                began = time.perf_counter()
                socket.send(json.dumps({"kind": "text", "text": "a"}))
                assert "image" in json.loads(socket.recv())
                presses.append(time.perf_counter() - began)
    alone, watched, press = (1000 * statistics.median(each) for each in (*seconds.values(), presses))
    print(
        f"A step: {alone:.0f} ms; with three viewers {watched / alone:.2f} times that (target: at most 1.2)"
    )
    print(f"A key press shows in {press:.0f} ms, {press / alone:.2f} times a step (target: at most 2)")


if __name__ == "__main__":
    main()
