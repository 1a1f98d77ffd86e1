"""The batch API of Git LFS, with its basic transfer. Whoever may clone and propose may use it."""

from typing import Any, Literal

from django.conf import settings
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST
from pydantic import BaseModel, Field, ValidationError

from executor.repositories import CorruptObjectError, Pointer
from ricefactor.accounts.models import User
from ricefactor.gitserver.access import LFS_TYPE, for_git
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Invalid, NotFound, RequestTooLarge
from ricefactor.repos.large_files import StoredObjects, large_files_of
from ricefactor.repos.models import Repository
from ricefactor.web.bodies import LARGE_BYTES, allow_body

MAX_OBJECTS = 1000


class _Object(BaseModel):
    oid: str = Field(pattern="^[0-9a-f]{64}$")
    size: int = Field(ge=0, lt=10**18)


class _Batch(BaseModel):
    operation: Literal["download", "upload"]
    objects: list[_Object] = Field(max_length=MAX_OBJECTS)
    transfers: list[str] | None = None
    hash_algo: Literal["sha256"] | None = None


@for_git
@require_POST
def batch(request: HttpRequest, user: User, repository: Repository) -> HttpResponseBase:
    """Say where to download or upload each object. Those to download are fetched from the remote first."""
    asked = _read_batch(request)
    pointers = [Pointer(each.oid, each.size) for each in asked.objects]
    large, stored = large_files_of(repository), StoredObjects(repository.pk)
    release_connection()
    why = large.fetch(pointers) if asked.operation == "download" else ""

    def answer(pointer: Pointer) -> dict[str, Any]:
        path = reverse("git:lfs-object", args=[repository.name, pointer.oid, pointer.size])
        header = {"Authorization": request.headers["Authorization"]}
        if asked.operation == "download":
            if not large.is_cached(pointer):
                return {"error": {"code": 404, "message": f"The remote did not supply this object. {why}"}}
        elif stored.has(pointer):
            return {}
        elif pointer.size > (limit := settings.RICEFACTOR_MAX_LFS_BYTES):
            return {"error": {"code": 422, "message": f"A file in Git LFS may have at most {limit:,} bytes."}}
        else:
            header |= allow_body(path, pointer.size)
        action = {"href": request.build_absolute_uri(path), "header": header}
        return {"authenticated": True, "actions": {asked.operation: action}}

    objects = [pointer._asdict() | answer(pointer) for pointer in pointers]
    return JsonResponse({"transfer": "basic", "objects": objects}, content_type=LFS_TYPE)


@for_git
@require_http_methods(["GET", "PUT"])
def transfer(
    request: HttpRequest, user: User, repository: Repository, oid: str, size: str
) -> HttpResponseBase:
    """Send an object, or take one in if it has the hash that names it."""
    large, pointer = large_files_of(repository), Pointer(oid, int(size))
    release_connection()
    if request.method == "GET":
        why = large.fetch([pointer])  # Another server may have answered the batch request.
        if not large.is_cached(pointer):
            raise NotFound(f"The remote did not supply this object. {why}")
        response = FileResponse(large.path(oid).open("rb"), content_type="application/octet-stream")
        response.block_size = LARGE_BYTES
        return response
    if pointer.size > settings.RICEFACTOR_MAX_LFS_BYTES:
        raise RequestTooLarge(settings.RICEFACTOR_MAX_LFS_BYTES)
    body: Any = request
    try:
        received = large.add(oid, body)
    except CorruptObjectError as error:
        raise Invalid(error.code, str(error)) from None
    if received != pointer:
        raise Invalid(CorruptObjectError.code, f"The object has {received.size:,} bytes, not {size}.")
    large.keep(pointer)
    return HttpResponse()


def _read_batch(request: HttpRequest) -> _Batch:
    if len(body := request.read(LARGE_BYTES + 1)) > LARGE_BYTES:
        raise RequestTooLarge(LARGE_BYTES)
    try:
        asked = _Batch.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "body"
        raise Invalid("INVALID_REQUEST", f"{place}: {first['msg']}") from None
    if asked.transfers and "basic" not in asked.transfers:
        raise Invalid("INVALID_REQUEST", "transfers: only the basic transfer is offered.")
    return asked
