"""The `Tool` class. A model sees only a tool function's docstring and the schema of its arguments."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, get_type_hints

from mcp import types
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.json_schema import GenerateJsonSchema

from ricefactor.lib.errors import Invalid
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.replies import Reply

#: Many clients give up on a call after 60 seconds.
MAX_WAIT = 50.0

Id = Annotated[str, Field(description="The id from an earlier reply.")]
RepoName = Annotated[str, Field(description="The repository's name. Leave it out for the default one.")]
Wait = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False, description=f"The most seconds to wait, up to {MAX_WAIT:.0f}."),
    AfterValidator(lambda seconds: min(seconds, MAX_WAIT)),
]


class Arguments(BaseModel):
    """The base of each tool's arguments. An unknown name is refused, since ignoring it would mislead."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_left_out(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value is not None}


class _PlainSchema(GenerateJsonSchema):
    """Leaves out what costs tokens and tells a model nothing: titles, nulls and empty defaults."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = super().default_schema(schema)
        if described.get("default") in (None, "", [], {}):
            described.pop("default", None)
        return described


class Tool:
    """One tool, made from `function(caller, arguments)`. The flags are hints for a client's own prompts."""

    def __init__(
        self,
        function: Callable[[Caller, Any], Reply],
        *,
        read_only: bool = False,
        destructive: bool = False,
        open_world: bool = False,
    ) -> None:
        self.name = function.__name__
        self._function = function
        self._arguments: type[Arguments] = get_type_hints(function)["arguments"]
        self._hints = types.ToolAnnotations(
            read_only_hint=read_only, destructive_hint=destructive, open_world_hint=open_world
        )

    @cached_property
    def listing(self) -> types.Tool:
        """The tool as `tools/list` shows it."""
        schema = self._arguments.model_json_schema(schema_generator=_PlainSchema)
        return types.Tool(
            name=self.name,
            description=inspect.getdoc(self._function),
            input_schema={key: value for key, value in schema.items() if key not in ("title", "description")},
            annotations=self._hints,
        )

    def call(self, caller: Caller, given: dict[str, Any]) -> Reply:
        """Check the arguments and run the tool. It may block, and may raise a refusal."""
        try:
            arguments = self._arguments.model_validate(given)
        except ValidationError as error:
            first = error.errors(include_url=False)[:10]
            faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in first)
            known = ", ".join(self._arguments.model_fields)
            raise Invalid("INVALID_REQUEST", f"{faults}. The arguments of {self.name} are {known}.") from None
        return self._function(caller, arguments)
