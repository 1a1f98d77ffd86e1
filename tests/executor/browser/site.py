"""A web server on loopback whose pages each test writes itself."""

import contextlib
import itertools
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        site = self.server.site
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content, delay = site.pages.get(self.path.partition("?")[0], (404, {}, "", 0))
        site.requests.append((self.command, self.path, dict(self.headers), body))
        if site.closing.wait(delay):
            return
        content = content.encode() if isinstance(content, str) else content
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Browsers drop connections all the time."""


def self_signed(folder):
    pem = folder / "site.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    return tls


class Site:
    def __init__(self, tls=None):
        self.pages, self.requests = {}, []
        self.closing = threading.Event()
        self._numbers = itertools.count()
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.origin = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def page(self, content="", path=None, *, status=200, headers=None, delay=0):
        """Serve `content` and return its URL."""
        path = path or f"/page{next(self._numbers)}"
        self.pages[path] = (status, headers or {}, content, delay)
        return self.origin + path

    def redirect(self, url):
        return self.page(status=302, headers={"Location": url})

    def stalled(self):
        """A URL that never answers."""
        return self.page(delay=3600)

    def hits(self, url):
        return sum(self.origin + path.partition("?")[0] == url for _, path, _, _ in self.requests)
