"""Finds everything in a request that asks more of a model's provider than an answer.

Providers can search the web, fetch addresses, call MCP servers and run code. Each of those could carry the
repository's code to another host. So this module lists what is known to stay between the agent and its model
(fields, kinds of tool, kinds of content), and reports whatever else a request holds.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

#: What an admin can allow by one name, and the providers' own names for it, spelled as by `_plain`.
PERMISSIONS = {
    "web_search": "websearch|googlesearch|searchmodel",
    "web_fetch": "webfetch|urlcontext|^filedata$|ur[li]$",
    "mcp": "^mcp",
    "code_execution": "codeexecution|codeinterpreter|executablecode|^container|^shell$",
}
_SEARCH_MODEL = re.compile(r"(?<!re)search|deep-?research|:online|sonar|compound|@preset", re.IGNORECASE)
_DATE = re.compile(r"_\d{4}_?\d\d_?\d\d$")


class UnreadableRequestError(ValueError):
    """The body is not JSON that every parser reads in the same way."""


def _plain(name: str) -> str:
    """Return a key without case or underscores, which some providers ignore."""
    return name.replace("_", "").casefold()


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(_plain, names.split()))


@dataclass(frozen=True)
class Api:
    """What a request to one API may hold without a permission."""

    #: Fields of the request, besides `tools` and those that hold content.
    settings: frozenset[str]
    #: Fields of the request that hold messages.
    content: frozenset[str]
    #: The values of `type` in messages and their parts.
    content_types: str
    #: The values of `type` for tools that the agent runs itself, less any date at their end.
    tool_types: str
    tool_keys: frozenset[str]
    #: For an API whose parts have no `type`, the keys that they may have.
    content_keys: frozenset[str] | None = None


_OPENAI_SETTINGS = (
    "model metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options reasoning store "
    "prompt_cache_retention safety_identifier service_tier stream stream_options temperature top_logprobs "
    "top_p user"
)
MESSAGES = Api(
    settings=_keys(
        "model max_tokens cache_control compaction context_management diagnostics fallback_credit_token "
        "inference_geo metadata output_config output_format resumption server_timeout_minutes service_tier "
        "speed stop_sequences stream temperature thinking top_k top_p"
    ),
    content=_keys("messages system fallbacks"),
    content_types="text image document base64 content search_result thinking redacted_thinking tool_use "
    "tool_result tool_reference tool_addition tool_removal tool_definition server_tool_use compaction "
    "fallback",
    tool_types="custom bash text_editor computer memory wait",
    tool_keys=_keys(
        "type name description input_schema input_examples strict cache_control defer_loading max_characters "
        "eager_input_streaming allowed_callers display_width_px display_height_px display_number enable_zoom "
        "max_wait_seconds"
    ),
)
RESPONSES = Api(
    settings=_keys(
        f"{_OPENAI_SETTINGS} client_metadata context_management include max_output_tokens max_tool_calls "
        "text truncation"
    ),
    content=_keys("input instructions"),
    content_types="message agent_message input_text output_text text refusal input_image input_file "
    "input_audio reasoning reasoning_text encrypted_content function_call function_call_output "
    "custom_tool_call custom_tool_call_output local_shell_call local_shell_call_output apply_patch_call "
    "apply_patch_call_output shell_call shell_call_output tool_search_call tool_search_output local "
    "additional_tools configuration_update compaction compaction_trigger web_search_call",
    tool_types="function custom namespace local_shell apply_patch tool_search",
    tool_keys=_keys(
        "type name description parameters strict format output_schema defer_loading allowed_callers "
        "execution mode"
    ),
)
CHAT = Api(
    settings=_keys(
        f"{_OPENAI_SETTINGS} audio frequency_penalty function_call functions logit_bias logprobs max_tokens "
        "max_completion_tokens modalities n prediction presence_penalty reasoning_effort response_format "
        "seed stop thinking top_k verbosity"
    ),
    content=_keys("messages"),
    content_types="text refusal image_url input_audio file",
    tool_types="function custom",
    tool_keys=_keys("type function custom cache_control"),
)
GEMINI = Api(
    settings=_keys("model generationConfig safetySettings toolConfig labels serviceTier"),
    content=_keys("contents systemInstruction"),
    content_types="",
    tool_types="",
    tool_keys=_keys("functionDeclarations"),
    content_keys=_keys(
        "role parts text thought thoughtSignature inlineData functionCall functionResponse mediaResolution "
        "videoMetadata partMetadata id name response willContinue scheduling"
    ),
)
#: Keys of a message or a part whose values are content again.
_NESTED = _keys("content output source parts tool file input_audio functionResponse environment")


def permissions_needed(api: Api, body: bytes, model: str = "") -> dict[str, str]:
    """Return each permission that a request needs, with the name in the request that calls for it.

    `model` is the model that the request's address names, if any. Raises UnreadableRequestError.
    """
    try:
        request = json.loads(body.decode(), object_pairs_hook=_without_duplicates)
        if not isinstance(request, dict):
            raise ValueError("it is not an object")
        names = [*_in_model(model), *_in_request(api, request)]
    except (ValueError, RecursionError) as error:
        raise UnreadableRequestError(str(error)[:200]) from None
    names = [re.sub(r"[^\w.-]", "_", name[:60], flags=re.ASCII) or "_" for name in names]
    return {permission_for(name): name for name in reversed(names)}


def permission_for(name: str) -> str:
    """Return the permission that covers a provider's name for something: a usual one, or else that name."""
    usual = (permission for permission, pattern in PERMISSIONS.items() if re.search(pattern, _plain(name)))
    return next(usual, _DATE.sub("", name))


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def _objects(value: object) -> Iterator[dict[str, tuple[str, Any]]]:
    """Yield the objects in a list, or a single one. Each maps a plain key to the key as sent and its value.

    Keys whose value is null or an empty list ask for nothing, and are left out.
    """
    if isinstance(value, list):
        for each in value:
            yield from _objects(each)
    elif isinstance(value, dict):
        entries = _without_duplicates([(_plain(key), (key, inner)) for key, inner in value.items()])
        yield {plain: entry for plain, entry in entries.items() if entry[1] not in (None, [])}


def _in_model(model: object) -> Iterator[str]:
    if _SEARCH_MODEL.search(str(model)):
        yield "search_model"


def _in_request(api: Api, request: object) -> Iterator[str]:
    for fields in _objects(request):
        for plain, (key, value) in fields.items():
            if plain == "model":
                yield from _in_model(value)
            elif plain == "tools":
                yield from _in_tools(api, value)
            elif plain == "toolchoice":
                yield from _in_tool_choice(api, value)
            elif plain == "generatecontentrequest":  # How Gemini is asked to count a whole request's tokens.
                yield from _in_request(api, value)
            elif plain in api.content:
                yield from _in_content(api, value)
            elif plain not in api.settings and value is not False:
                yield key


def _type_of(entries: dict[str, tuple[str, Any]]) -> str | None:
    return str(entries["type"][1]) if "type" in entries else None


def _in_tool_choice(api: Api, choice: object) -> Iterator[str]:
    harmless = [None, "auto", "any", "none", "tool", "shell", "allowed_tools", *api.tool_types.split()]
    for entries in _objects(choice):
        if (kind := _type_of(entries)) not in harmless:
            yield str(kind)
        yield from _in_tools(api, entries.get("tools", ("", None))[1])


def _in_tools(api: Api, tools: object) -> Iterator[str]:
    yield from (each for each in (tools if isinstance(tools, list) else [tools]) if isinstance(each, str))
    for tool in _objects(tools):
        kind = _type_of(tool)
        if kind == "shell" and tool.get("environment", ("", None))[1] == {"type": "local"}:
            del tool["environment"]
        elif kind is not None and _DATE.sub("", kind) not in api.tool_types.split():
            yield kind
            continue
        for plain, (key, value) in tool.items():
            if plain in ("tools", "add", "replace"):  # A namespace, or a change in mid-conversation.
                yield from _in_tools(api, value)
            elif plain not in api.tool_keys and plain != "remove":
                yield key


def _in_content(api: Api, content: object) -> Iterator[str]:
    for part in _objects(content):
        kind = _type_of(part)
        if kind is not None and kind not in api.content_types.split():
            yield kind
            continue
        for plain, (key, value) in part.items():
            if plain == "fileid" or (api.content_keys is not None and plain not in api.content_keys):
                yield key
            elif plain.endswith(("url", "uri")):
                yield from _in_address(key, value)
            elif plain == "filedata" and re.match(r"\s*(?!data:)[\w+.-]+:|\s*//", str(value)):
                yield key  # Some providers take an address in place of the file's bytes.
            elif plain == "model":
                yield from _in_model(value)
            elif plain in ("tools", "definition"):
                yield from _in_tools(api, value)
            elif plain in _NESTED:
                yield from _in_content(api, value)


def _in_address(key: str, address: object) -> Iterator[str]:
    """Report an address, unless it is a `data:` URL, which holds its content itself."""
    if isinstance(address, dict):
        for entries in _objects(address):
            for plain, (_, value) in entries.items():
                yield from () if plain in ("detail", "format") else _in_address(key, value)
    elif not (isinstance(address, str) and address.startswith("data:")):
        yield key
