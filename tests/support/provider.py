"""An OpenID Connect provider on loopback, whose ID token and userinfo each test chooses."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID = "rice-factor"


class LoopbackProvider(ThreadingHTTPServer):
    """Signs in whoever `id_token` describes, without asking. A `userinfo` of None answers 500."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, {"kid": "only"})
        self.id_token, self.userinfo = {}, {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def callback_for(self, authorize_url):
        """Where the provider sends the browser back to. The code carries the nonce."""
        asked = dict(parse_qsl(urlsplit(authorize_url).query))
        return f"{asked['redirect_uri']}?{urlencode({'code': asked['nonce'], 'state': asked['state']})}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, path = self.server, urlsplit(self.path).path
        if path.endswith("/.well-known/openid-configuration"):
            names = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
            issuer = provider.url + path.removesuffix("/.well-known/openid-configuration")
            self.reply({"issuer": issuer, **{name: f"{issuer}/{name}" for name in names}})
        elif path.endswith("/authorization_endpoint"):
            self.reply({}, 302, Location=provider.callback_for(self.path))
        elif path.endswith("/jwks_uri"):
            self.reply({"keys": [provider.key.as_dict(private=False)]})
        elif provider.userinfo is None:
            self.reply({}, 500)
        else:
            self.reply({"sub": provider.id_token["sub"], **provider.userinfo})

    def do_POST(self):
        provider, now = self.server, int(time.time())
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        issuer = provider.url + self.path.removesuffix("/token_endpoint")
        claims = {"iss": issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 600, "nonce": form["code"]}
        signed = jwt.encode({"alg": "RS256", "kid": "only"}, claims | provider.id_token, provider.key)
        self.reply({"access_token": "dummy", "token_type": "Bearer", "id_token": signed})

    def reply(self, document, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *message):
        pass
