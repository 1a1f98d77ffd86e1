"""Small pages and changes to them, for tests and benchmarks of before-and-after comparison."""

import base64
import io
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from executor.browser import BrowserConfig, ExecutorConfig, SessionManager
from executor.checks.differences import differences
from executor.checks.walk import parse_walkthrough, visit


def _gif():
    frames, output = [Image.new("RGB", (30, 30), colour) for colour in ("red", "green", "blue")], io.BytesIO()
    frames[0].save(output, "GIF", save_all=True, append_images=frames[1:], duration=30, loop=0)
    return base64.b64encode(output.getvalue()).decode()


def _svg(colour):
    return f"data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'%3E%3Crect width='99' height='99' fill='{colour}'/%3E%3C/svg%3E"


def _down(pixels):
    return f'<div style="height:{pixels}px"></div>'


#: A page with {} in it, and what stands there before and after.
CHANGES = {
    "white to grey": ('<div style="height:300px;background:{}"></div>', "#fff", "#f0f0f0"),
    "one shade": ('<div style="height:9px;background:{}"></div>', "#fff", "#fffffe"),
    "hairline": ('<p style="border-bottom:1px solid {}">Total</p>', "#eee", "#e8e8e8"),
    "one pixel": ('<div style="width:1px;height:1px;background:{}"></div>', "#fff", "#eee"),
    "price": ("<p>Price: {}</p>", "12.00", "99.00"),
    "button gone": ('<button style="display:{}">Pay</button>', "inline", "none"),
    "button disabled": ("<button {}>Pay</button>", "", "disabled"),
    "moved by a pixel": ('<p style="margin-left:{}px">Total</p>', "0", "1"),
    "font weight": ('<p style="font-weight:{}">Total</p>', "400", "700"),
    "rounded corner": ('<div style="height:40px;background:#ccc;border-radius:{}px"></div>', "2", "3"),
    "shadow": ('<div style="height:40px;box-shadow:0 1px 2px {}"></div>', "#0001", "#0002"),
    "placeholder": ('<input aria-label="Mail" placeholder="{}">', "you@example.com", "Mail"),
    "tick": ('<input aria-label="Agree" type="checkbox" {}>', "", "checked"),
    "title": ("<script>document.title = '{}'</script>", "Shop", "Untitled"),
    "far down": (_down(8200) + '<hr color="{}">', "red", "blue"),
    "far right": ('<div style="width:2500px;border-right:9px solid {};height:9px"></div>', "red", "blue"),
    "in a scrolling panel": (
        f'<main style="height:400px;overflow:auto">{_down(1000)}<hr color="{{}}"></main>',
        "red",
        "blue",
    ),
    "in a sideways panel": (
        '<div style="overflow:auto"><div style="width:3000px;height:9px;border-right:9px solid {}"></div></div>',
        "red",
        "blue",
    ),
    "in nested panels": (
        f'<div style="height:300px;overflow:auto">{_down(600)}<div style="height:99px;overflow:auto">{_down(300)}<hr color="{{}}"></div></div>',
        "red",
        "blue",
    ),
    "in a panel taller than the one around it": (
        f'<main style="height:200px;overflow:auto"><div style="overflow:auto">{_down(450)}<hr color="{{}}" width=9 style="margin-left:2000px"></div></main>',
        "red",
        "blue",
    ),
    "in a panel taller than the window": (
        f'<div style="height:1500px;overflow:auto">{_down(1900)}<hr color="{{}}"></div>',
        "red",
        "blue",
    ),
    "in a frame down a panel": (
        f"<main style='height:100px;overflow:auto'>{_down(200)}<iframe title=Help srcdoc=\"<div style='height:300px'></div><hr color={{}}>\"></iframe></main>",
        "red",
        "blue",
    ),
    "loaded at the end of a panel": (
        f"<main style='height:400px;overflow:auto' onscroll=\"this.children.length < 2 && this.insertAdjacentHTML('beforeend', '<hr color={{}} style=margin-top:600px>')\">{_down(500)}</main>",
        "red",
        "blue",
    ),
    "down a frame": (
        "<iframe title=Help srcdoc=\"<div style='height:600px'></div><hr color={}>\"></iframe>",
        "red",
        "blue",
    ),
    "lazy image": (
        _down(5000) + '<img alt="" loading="lazy" width="99" height="99" src="/picture?{}">',
        "green",
        "red",
    ),
    "revealed on scrolling": (
        _down(1500)
        + "<hr><script>new IntersectionObserver(([e]) => e.isIntersecting && (e.target.color = '{}')).observe(document.querySelector('hr'))</script>",
        "red",
        "blue",
    ),
    "skipped rendering": (
        _down(2500) + '<div style="content-visibility:auto"><hr color="{}"></div>' + _down(2500),
        "red",
        "blue",
    ),
    "after a request": (
        "<p id=a></p><script>fetch('/slow').then(() => setTimeout(() => a.append('{}'), 100))</script>",
        "Ready",
        "Failed",
    ),
    "canvas": (
        "<canvas id=c></canvas><script>x = c.getContext('2d'); x.fillStyle = '{}'; x.fillRect(0, 0, 9, 9)</script>",
        "red",
        "blue",
    ),
    "shadow root": (
        "<div id=a></div><script>a.attachShadow({{mode: 'open'}}).innerHTML = '<p>{}</p>'</script>",
        "Yes",
        "No",
    ),
    "end of an animation": (
        '<style>@keyframes k {{to {{margin-left:{}px}}}}</style><p style="animation:k 9s forwards">Hi</p>',
        "50",
        "90",
    ),
    "beside a clock": ("<p>Seen at $TIME by {}</p>", "you", "me"),
    "picture beside a clock": (
        '<p>$TIME <canvas id=c width=9 height=9></canvas></p><script>x = c.getContext("2d"); x.fillStyle = "{}"; x.fillRect(0, 0, 9, 9)</script>',
        "red",
        "blue",
    ),
    "picture beside text of changing width": (
        '<p>$TIME $ID <canvas id=c width=9 height=9></canvas></p><script>x = c.getContext("2d"); x.fillStyle = "{}"; x.fillRect(0, 0, 9, 9)</script>',
        "red",
        "blue",
    ),
    "mark beside text of changing width": (
        '<p>$TIME $ID <span style="display:inline-block;width:9px;height:9px;background:{}"></span></p>',
        "red",
        "blue",
    ),
    "colour of a clock": ('<p style="color:{}">$TIME</p>', "#000", "#333"),
    "console error": ("<script>{}</script>", "", "missing()"),
    "error in a timer": ("<script>setTimeout(() => {{ {} }}, 300)</script>", "", "missing()"),
    "failed request": ("<script>{}</script>", "", "fetch('/missing')"),
    "lost label": (f'<img src="{_svg("red")}" {{}}>', 'alt=""', ""),
}


def _section(script="", style="opacity:0;transition:opacity .3s", inside='<hr color="{}">', gap=1100):
    """A section, far from both ends of the page, that `script` shows with `show(true)`."""
    helpers = """const show = (on) => s.classList.toggle('in', on);
        const inView = () => s.getBoundingClientRect().top < innerHeight && s.getBoundingClientRect().bottom > 0;
        const watch = (react) => new IntersectionObserver((all) => react(all.at(-1).isIntersecting)).observe(s);"""
    css = (
        f"#s {{ {style} }} #s.in {{ opacity:1; visibility:visible; content-visibility:visible; translate:0 }}"
    )
    css += "@keyframes pass { 0%, 100% { opacity:0 } 10%, 90% { opacity:1 } }"
    code = f"<style>{css}</style><script>{helpers}{script}</script>".replace("{", "{{").replace("}", "}}")
    return f"{_down(gap)}<section id=s>{inside}</section>{_down(gap)}{code}"


#: Pages with a part that shows only while it is in view. {} stands for its colour.
WHILE_IN_VIEW = {
    "observer": _section("watch(show)"),
    "observer with a delay": _section(
        "let t; watch((on) => { clearTimeout(t); on ? t = setTimeout(show, 600, true) : show(false) })"
    ),
    "scroll handler and frame": _section(
        "onscroll = () => requestAnimationFrame(() => show(inView()))", "visibility:hidden"
    ),
    "debounced scroll handler": _section(
        "let t; onscroll = () => { clearTimeout(t); t = setTimeout(() => show(inView()), 200) }",
        "translate:-200%",
    ),
    "content-visibility": _section("watch(show)", "content-visibility:hidden;height:50px"),
    "scroll-driven animation": _section(style="animation:pass linear both;animation-timeline:view()"),
    "canvas": _section(
        "watch((on) => { x = c.getContext('2d'); x.fillStyle = c.title; x[on ? 'fillRect' : 'clearRect'](0, 0, 9, 9) })",
        "",
        '<canvas id=c title="{}"></canvas>',
    ),
    "inside a panel": "<main style='height:300px;overflow:auto'>"
    + _section("let t; watch((on) => { clearTimeout(t); t = setTimeout(show, 300, on) })", gap=400)
    + "</main>",
    "around a panel": _section(
        "watch(show)", inside=f'<div style="height:200px;overflow:auto">{_down(300)}<hr color="{{}}"></div>'
    ),
}
CHANGES |= {f"only in view: {kind}": (page, "red", "blue") for kind, page in WHILE_IN_VIEW.items()}
#: Pages that are never twice the same, although nobody changed them.
RESTLESS = {
    "clock": "<p id=a></p><script>setInterval(() => a.textContent = new Date().toISOString(), 40)</script>",
    "server's clock": "<p>Last seen <b>$TIME</b> by you</p><p>Request $ID</p>",
    "random": "<p id=b></p><script>b.textContent = Math.random() + crypto.randomUUID()</script>",
    "spinner": '<style>@keyframes k {to {rotate:1turn}}</style><p style="width:40px;animation:k 1s infinite">Wait</p>',
    "animated image": f'<img alt="" src="data:image/gif;base64,{_gif()}">',
    "drawn by script": "<p id=c>Go</p><script>(function f(t) { c.style.marginLeft = t / 9 + 'px'; requestAnimationFrame(f) })(0)</script>",
    "counter": "<p id=d>0</p><script>setInterval(() => d.textContent++, 30)</script>",
    "caret": '<input aria-label="Name" autofocus>',
    "drawing": '<svg><circle r="9" cy="9"><animate attributeName="cx" to="99" dur="1s" repeatCount="indefinite"/></circle></svg>',
}
ALL_RESTLESS = "".join(RESTLESS.values())


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        now = datetime.now(UTC).strftime("%H:%M:%S.%f")
        body = self.server.page.replace("$TIME", now).replace("$ID", str(uuid.uuid4()))
        body, kind = f'<!doctype html><html lang="en"><title>Shop</title><h1>Shop</h1>{body}', "text/html"
        if path == "/picture":
            body = (
                f'<svg xmlns="http://www.w3.org/2000/svg"><rect width="99" height="99" fill="{query}"/></svg>'
            )
            kind = "image/svg+xml"
        time.sleep({"/slow": 0.3, "/never": 20}.get(path, 0))
        with suppress(OSError):
            self.send_response(404 if path == "/missing" else 200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def comparing():
    """Yield `compare(before, after)`, which gives the differences at the last step, as a walkthrough finds them."""
    config = ExecutorConfig(browser=BrowserConfig(still_images=True))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, SessionManager(config) as manager:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"

        def compare(before, after, path="/", then=(), noise=True, **options):
            """With `noise`, the base is visited again to see what changes by itself."""
            steps = [{"action": "OPEN_PAGE", "parameters": {"url": f"http://{host}{path}"}}, *then]
            plan, moment = parse_walkthrough({"hosts": [host], "steps": steps, **options}), datetime.now(UTC)

            def see(page):
                server.page = page
                return visit(manager, plan, {}, moment, log=lambda _: None, cancelled=lambda: False)[-1]

            old, new = see(before), see(after)
            found = differences(old, new)
            return differences(old, new, see(before)) if found.found and noise else found

        yield compare
        server.shutdown()


#: An app that reads its answer to /NAME from the file NAME: a status, "blank", "hang up" or "exit".
#: It does not start beside a file `broken`, and answers 500 to everything if `left` and `right` both exist.
APP = """
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = b'''<!doctype html><html lang=en><title>Shop</title><main><h1>Shop</h1><a id=link href=/next>Next</a>
<form method=post action=/next><button id=post>Post</button></form>
<button id=fetch onclick="fetch('/next', {method: 'POST'})">Fetch</button></main>'''

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        file = Path(self.path.strip("/") or "index")
        answer = file.read_text().strip() if file.exists() else "200"
        if Path("left").exists() and Path("right").exists():
            answer = "500"
        if answer == "exit":
            os._exit(1)
        if answer != "hang up":
            self.send_response(int(answer) if answer.isdigit() else 200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<title>Shop</title>" if answer == "blank" else PAGE)

    do_POST = do_GET

assert not Path("broken").exists(), "The settings are broken."
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
