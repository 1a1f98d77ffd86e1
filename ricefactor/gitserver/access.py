"""Who may use git and Git LFS over HTTP. The password is a token, and the user name is ignored."""

import base64
from collections.abc import Callable
from contextlib import suppress
from functools import wraps

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from executor.code import ExecutorError
from ricefactor.lib.errors import NotFound, Refusal, Unauthenticated
from ricefactor.repos.actions import find_repository
from ricefactor.web.admission import admit, bearer_secret

LFS_TYPE = "application/vnd.git-lfs+json"

View = Callable[..., HttpResponseBase]


def for_git(view: View) -> View:
    """Authenticate the user and find the repository, and pass both to the view after the request."""

    @csrf_exempt
    @login_not_required
    @never_cache
    @wraps(view)
    def answer(request: HttpRequest, name: str, **more: str) -> HttpResponseBase:
        try:
            user = admit({"authorization": f"Bearer {_secret(request)}"})
            repository = find_repository(user, name)
            if not repository.git_url:
                raise NotFound(
                    f"{repository} is a folder. Only a repository that was added by URL is served."
                )
            return view(request, user, repository, **more)
        except Unauthenticated:
            challenge = {"WWW-Authenticate": 'Basic realm="Rice Factor"'}
            return _refusal(request, "Give a Rice Factor token as the password.", 401, challenge)
        except Refusal as error:
            return _refusal(request, str(error), error.status, error.headers if error.status == 429 else {})
        except ExecutorError as error:
            return _refusal(request, str(error), 502, {})

    return answer


def _refusal(request: HttpRequest, message: str, status: int, headers: dict[str, str]) -> HttpResponse:
    """Return a refusal in the form that the client shows its user: JSON for git-lfs, and text for git."""
    if "/info/lfs/" in request.path:
        return JsonResponse({"message": message}, content_type=LFS_TYPE, status=status, headers=headers)
    return HttpResponse(f"{message}\n", "text/plain; charset=utf-8", status=status, headers=headers)


def _secret(request: HttpRequest) -> str:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return bearer_secret(request.headers)
    with suppress(ValueError):
        return base64.b64decode(encoded).decode().partition(":")[2]
    return ""
