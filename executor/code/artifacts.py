"""Artifact files: the envelope, the payload of each type, and loading them."""

import base64
import difflib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from executor.code import limits
from executor.code.documents import check_plain, load_document
from executor.code.errors import ArtifactSchemaError
from executor.text import decode_document, storable, storable_json

_PATCH_START = re.compile(r"(?m)^[ \t>]*+(diff --git |\+\+\+ |@@|\*\*\* Begin Patch)")
_TYPE_KEY = re.compile(r"""(?m)^[ \t{]*+["']?artifact_type["']? *:""")
_ANY_KEY = re.compile(r"""(?m)^[ \t]*+["']?(artifact_type|artifact_version|payload)["']? *:""")


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else [] if value is None else value


_Name = Annotated[str, Field(min_length=1)]
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
_Texts = Annotated[list[str], BeforeValidator(_listed)]


class Payload(BaseModel):
    """Base of all payloads, and the payload of types that are only stored. Unknown fields are kept."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Diff(Payload):
    """A patch, and optionally the globs that it must stay within."""

    # A misspelt `files` would lift the restriction unseen.
    model_config = ConfigDict(extra="forbid")

    patch: str | None = None
    patch_base64: str | None = None
    files: _Texts = []

    @model_validator(mode="after")
    def _one_patch(self) -> Self:
        if (self.patch is None) == (self.patch_base64 is None):
            raise ValueError("give either patch or patch_base64")
        try:
            self.patch_bytes()
        except ValueError as error:
            raise ValueError("patch is not text" if self.patch else "patch_base64 is not base64") from error
        return self

    def patch_bytes(self) -> bytes:
        """The patch as it was sent."""
        if self.patch is not None:
            return self.patch.encode(errors="surrogateescape")
        return base64.b64decode("".join((self.patch_base64 or "").split()), validate=True)


class ScaffoldFile(Payload):
    """A file to create, holding only a comment with its description."""

    path: _Name
    description: _Text = ""
    kind: Annotated[Literal["source", "test", "config", "doc"], BeforeValidator(_lower)] = "source"


class ScaffoldPlan(Payload):
    """Files to create. Those that exist are skipped, or with `strict` refused."""

    files: list[ScaffoldFile] = Field(min_length=1)
    strict: bool = False


class RefactorOperation(Payload):
    """One step of a refactor. The capability registry decides which types exist."""

    type: Annotated[_Name, BeforeValidator(_lower)]
    from_path: str | None = Field(
        default=None, validation_alias=AliasChoices("from", "from_path"), serialization_alias="from"
    )
    to_path: str | None = Field(
        default=None, validation_alias=AliasChoices("to", "to_path"), serialization_alias="to"
    )
    symbol: str | None = None
    match: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _merge_synonyms(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if value is not None}
        for short, long in (("from", "from_path"), ("to", "to_path")):
            if short in data and data.pop(long, data[short]) != data[short]:
                raise ValueError(f"{short} and {long} are synonyms, but they differ")
        return data


class RefactorPlan(Payload):
    """Operations that are prepared in order into one change."""

    goal: _Text = ""
    operations: list[RefactorOperation] = Field(min_length=1)


class PlannedTest(Payload):
    """One test of a TestPlan."""

    id: _Name
    target: str
    assertions: _Texts


class TestPlan(Payload):
    """The tests that a lock stands for."""

    __test__ = False  # pytest would collect it by its name

    tests: list[PlannedTest]


class ImplementationPlan(Payload):
    """How an agent should write one file."""

    target: _Name
    steps: _Texts
    related_tests: _Texts = []


class BrowserStep(Payload):
    """One browser command. The browser executor checks its parameters."""

    action: _Name
    parameters: Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})] = {}


class BrowserPlan(Payload):
    """Browser commands, and the only hosts they may reach."""

    hosts: _Texts
    steps: list[BrowserStep] = Field(min_length=1)


PAYLOADS: dict[str, type[Payload]] = {
    "Diff": Diff,
    "ScaffoldPlan": ScaffoldPlan,
    "RefactorPlan": RefactorPlan,
    "TestPlan": TestPlan,
    "ImplementationPlan": ImplementationPlan,
    "BrowserPlan": BrowserPlan,
    "ProjectPlan": Payload,
    "ArchitecturePlan": Payload,
    "ValidationResult": Payload,
}


class Envelope(Payload):
    """An artifact. `payload` is an instance of `PAYLOADS[artifact_type]`."""

    artifact_type: str
    artifact_version: str = "1.0"
    id: str | None = None
    status: str | None = None
    created_at: str | None = None
    created_by: str | None = None
    depends_on: _Texts = []
    payload: SerializeAsAny[Payload]

    @field_validator("artifact_type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        if name := {name.lower(): name for name in PAYLOADS}.get(re.sub(r"[\s_-]", "", value).lower()):
            return name
        close = difflib.get_close_matches(value[:80], PAYLOADS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"use one of {', '.join(PAYLOADS)}"
        raise ValueError(f"{value[:80]!r} is not a type of artifact; {hint}")

    @field_validator("artifact_version")
    @classmethod
    def _known_version(cls, value: str) -> str:
        if not re.fullmatch(r"1(\.\d+){0,2}", value.strip()):
            raise ValueError(f'version {value[:80]!r} is not supported; use "1.0"')
        return "1.0" if value == "1" else value.strip()

    @field_validator("payload", mode="before")
    @classmethod
    def _typed_payload(cls, value: object, info: ValidationInfo) -> Payload:
        return PAYLOADS.get(info.data.get("artifact_type", ""), Payload).model_validate(value)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values that `parse_envelope` reads back. A patch that is not text goes as base64."""
        payload = self.payload
        if isinstance(payload, Diff) and payload.patch and storable(payload.patch) != payload.patch:
            payload = Diff(patch_base64=base64.b64encode(payload.patch_bytes()).decode(), files=payload.files)
        dumped = self.model_copy(update={"payload": payload}).model_dump(by_alias=True, exclude_none=True)
        return dict(storable_json(dumped))


def load_envelope(data: bytes) -> Envelope:
    """Read an artifact file: JSON or YAML, however an editor saved it."""
    return parse_envelope(load_document(data, "the artifact"))


def parse_envelope(value: object) -> Envelope:
    """Validate an artifact that is already parsed. An error names each field at fault."""
    if not isinstance(value, dict):
        raise ArtifactSchemaError(
            "An artifact is an object with artifact_type, artifact_version and payload."
        )
    check_plain(value, "the artifact")
    try:
        return Envelope.model_validate(value)
    except ValidationError as error:
        raise ArtifactSchemaError(f"The artifact is not valid. {describe_problems(error)}") from None


def describe_problems(error: ValidationError) -> str:
    """The first few problems, each as `field: what is wrong`."""
    sentences = []
    for problem in error.errors()[:10]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in problem["loc"])
        message = re.sub(r"^Value error, | or instance of \w+", "", problem["msg"])
        sentences.append(f"{field.lstrip('.')}: {message}{'' if message.endswith('?') else '.'}")
    return " ".join(sentences)


def looks_like_envelope(data: bytes) -> bool:
    """Whether a submitted file is meant as an artifact, even a broken one, and not as a patch."""
    text = decode_document(data[: limits.MAX_DOCUMENT_BYTES])
    if patch := _PATCH_START.search(text):
        # An artifact may hold a patch, and a patch may edit an artifact.
        return bool(_TYPE_KEY.search(text, 0, patch.start()) or re.search(r"(?m)^artifact_type *:", text))
    return bool(re.match(r"\s*+(```\w*\s*+)?(\{|\[\s*[{\]])", text) or _ANY_KEY.search(text))
