"""Loopback servers that keep what they are sent."""

import email
import email.policy
import json
import socketserver
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.received = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _HookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append(Post(self.path, self.headers, body))
        if answer := self.server.answer:
            status, headers = answer
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"no_service" if status >= 400 else b"ok")

    def log_message(self, *args):
        pass


class HookServer(_Server):
    """Replies with `answer`, a status and headers; hangs up if that is None."""

    def __init__(self):
        super().__init__(_HookHandler)
        self.url = f"http://{self.address}/hook/secret-part"
        self.answer = (200, {})

    @property
    def events(self):
        return [post.json["event"] for post in self.received]


class _MailHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.say("220 ready")
        while line := self.rfile.readline().decode().strip():
            verb = line.split()[0].upper()
            self.server.commands.append(line)
            if verb == "STARTTLS":
                self.say("220 go ahead")
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                self.setup()
            elif verb == "DATA":
                self.say("354 go ahead")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(data, policy=email.policy.default))
                self.say("250 taken")
            elif verb == "RCPT" and "unknown" in line:
                self.say("550 no such mailbox")
            else:
                offers = "250-hello\r\n" + "250-STARTTLS\r\n" * bool(self.server.tls) + "250 AUTH PLAIN"
                self.say({"EHLO": offers, "AUTH": "235 welcome", "QUIT": "221 bye"}.get(verb, "250 ok"))

    def say(self, text):
        self.wfile.write(f"{text}\r\n".encode())


class MailServer(_Server):
    """Enough of SMTP for a client; offers STARTTLS once `tls` is set."""

    def __init__(self):
        super().__init__(_MailHandler)
        self.commands, self.tls = [], None

    def handle_error(self, request, client_address):
        """A client that distrusts the certificate hangs up."""
