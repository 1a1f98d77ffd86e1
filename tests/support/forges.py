"""Stand-ins for GitHub's and GitLab's pull request APIs, after their published descriptions.

Each serves one project, on top of a bare repository, and checks a request's token, path and required fields.
Lists come two items a page. Put a (status, headers) in `failures` to have the next request answered with it.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from tests.support.repos import git

TOKEN = "forge-token-for-tests"


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        forge = self.server
        path, _, query = self.path.partition("?")
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        forge.asked.append((self.command, path))
        if forge.failures:
            (status, headers), reply = forge.failures.pop(0), {"message": "Not now"}
        elif self.headers["authorization"] != f"Bearer {TOKEN}":
            status, headers, reply = 401, {}, {"message": "Bad credentials"}
        else:
            status, headers, reply = forge.route(self.command, path, dict(parse_qsl(query)), body)
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = do_PUT = answer

    def log_message(self, *args):
        pass


class _Forge(ThreadingHTTPServer):
    def __init__(self, origin):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin, self.url = origin, f"http://127.0.0.1:{self.server_port}"
        self.requests, self.failures, self.asked = [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, branch, target="main", title="", body="", fork=False):
        made = {"branch": branch, "target": target, "title": title, "body": body, "fork": fork}
        self.requests.append(made | {"number": len(self.requests) + 1, "state": "open", "merged": None})
        return self.requests[-1]

    def merge(self, request):
        request["state"], request["merged"] = "closed", self.head(request)
        git(self.origin, "update-ref", f"refs/heads/{request['target']}", request["merged"])

    def head(self, request):
        return "0" * 40 if request["fork"] else git(self.origin, "rev-parse", request["branch"]).strip()

    def route(self, method, path, query, body):
        number = path.removeprefix(f"{self.base}/")
        if path == self.probe:
            return 200, {}, {}
        if (method, path) == ("GET", self.base):
            found, page = (
                [each for each in self.requests if self.matches(each, query)],
                int(query.get("page", 1)),
            )
            link = f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            shown = [self.show(each) for each in found[2 * page - 2 : 2 * page]]
            return 200, {"link": link} if len(found) > 2 * page else {}, shown
        if (method, path) == ("POST", self.base):
            if not all(body.get(name) for name in self.fields[:3]):
                return 422, {}, {"message": "Validation Failed"}
            return 201, {}, self.show(self.add(*(body.get(name, "") for name in self.fields)))
        if not number.isdecimal() or method not in ("GET", self.edits):
            return 404, {}, {"message": "Not Found"}
        request = self.requests[int(number) - 1]
        request |= {
            ours: body[name]
            for ours, name in zip(("title", "body"), self.fields[2:], strict=True)
            if name in body
        }
        request["state"] = "closed" if self.closing.items() <= body.items() else request["state"]
        return 200, {}, self.show(request)


class GitHub(_Forge):
    """As GitHub Enterprise Server, whose API is below /api/v3."""

    base, probe, edits = "/api/v3/repos/team/shop/pulls", "/api/v3/meta", "PATCH"
    fields, closing = ("head", "base", "title", "body"), {"state": "closed"}
    limited = (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "4000000000"})

    def matches(self, request, query):
        return request["state"] == query["state"] and query["head"] == f"team:{request['branch']}"

    def show(self, request):
        return {
            "number": request["number"],
            "html_url": f"{self.url}/team/shop/pull/{request['number']}",
            "state": request["state"],
            "merged_at": request["merged"] and "2026-01-01T00:00:00Z",
            "merge_commit_sha": request["merged"],
            "head": {
                "ref": request["branch"],
                "sha": self.head(request),
                "repo": {"id": 1 + request["fork"]},
            },
            "base": {"ref": request["target"], "repo": {"id": 1}},
        }


class GitLab(_Forge):
    base, probe, edits = "/api/v4/projects/team%2Fshop/merge_requests", "/api/v4/version", "PUT"
    fields, closing = ("source_branch", "target_branch", "title", "description"), {"state_event": "close"}
    limited = (429, {"retry-after": "600", "ratelimit-remaining": "0"})

    def matches(self, request, query):
        wanted = (query["state"], query["source_branch"], query["target_branch"])
        return wanted == (self.show(request)["state"], request["branch"], request["target"])

    def show(self, request):
        return {
            "iid": request["number"],
            "web_url": f"{self.url}/team/shop/-/merge_requests/{request['number']}",
            "state": "merged" if request["merged"] else {"open": "opened"}.get(request["state"], "closed"),
            "sha": self.head(request),
            "merge_commit_sha": None,
            "squash_commit_sha": request["merged"],
            "source_project_id": 1 + request["fork"],
            "target_project_id": 1,
        }
