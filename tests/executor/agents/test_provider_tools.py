"""Which requests ask a model's provider for more than an answer."""

import json
import random

import pytest

from executor.agents.provider_tools import (
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    UnreadableRequestError,
    permissions_needed,
)

URL = "https://elsewhere.example/?code=secret"
DATA = "data:image/png;base64,AAAA"
#: A schema and a tool's arguments are data, whatever words they use.
LOOKALIKE = {"type": "web_search", "url": URL, "tools": [{"type": "mcp"}], "file_path": 1, "filePath": 2}
LINKED = {"type": "image", "source": {"type": "url", "url": URL}}


def said(*parts, field="messages"):
    return {field: [{"role": "user", "content": list(parts)}]}


def tools(*kinds):
    return {"tools": [{"type": kind} for kind in kinds]}


HARMLESS = [
    (MESSAGES, {"tools": [{"name": "web_search", "input_schema": LOOKALIKE}], "mcp_servers": []}),
    (MESSAGES, tools("custom", "bash_20250124", "text_editor_20250728") | {"container": None}),
    (MESSAGES, said({"type": "tool_use", "input": LOOKALIKE}, {"type": "text", "text": URL})),
    (MESSAGES, said({"type": "image", "source": {"type": "base64", "data": "AAAA"}})),
    (RESPONSES, {"tools": [{"type": "namespace", "tools": [{"type": "function", "parameters": LOOKALIKE}]}]}),
    (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "local"}}], "background": False}),
    (RESPONSES, said({"type": "input_image", "image_url": DATA}, field="input")),
    (RESPONSES, {"input": [{"type": "web_search_call", "action": {"type": "open_page", "url": URL}}]}),
    (CHAT, said({"type": "image_url", "image_url": {"url": DATA, "detail": "low"}})),
    (CHAT, {"model": "deepseek-research-7b", "tools": [{"type": "function", "function": LOOKALIKE}]}),
    (GEMINI, {"tools": [{"function_declarations": [LOOKALIKE]}], "generation_config": {}}),
    (GEMINI, {"contents": [{"parts": [{"functionResponse": {"name": "read", "response": LOOKALIKE}}]}]}),
]
NEEDY = [
    (MESSAGES, tools("web_search_20250305"), "web_search"),
    (MESSAGES, tools("custom", "web_fetch_20260209"), "web_fetch"),
    (MESSAGES, tools("code_execution_20250825"), "code_execution"),
    (MESSAGES, tools("mcp_toolset"), "mcp"),
    (MESSAGES, tools("not_invented_yet_20990101"), "not_invented_yet"),
    (MESSAGES, {"mcp_servers": [{"type": "url", "url": URL}]}, "mcp"),
    (MESSAGES, {"container": {"skills": [{}]}}, "code_execution"),
    (MESSAGES, {"api_base": URL}, "api_base"),
    (MESSAGES, said(LINKED), "web_fetch"),
    (MESSAGES, said({"type": "tool_result", "content": [LINKED]}), "web_fetch"),
    (MESSAGES, said({"type": "document", "source": {"type": "content", "content": [LINKED]}}), "web_fetch"),
    (MESSAGES, said({"type": "tool_addition", "tool": {"definition": {"type": "web_fetch"}}}), "web_fetch"),
    (RESPONSES, tools("web_search"), "web_search"),
    (RESPONSES, tools("web_search_preview_2025_03_11"), "web_search"),
    (RESPONSES, tools("mcp"), "mcp"),
    (RESPONSES, tools("code_interpreter"), "code_execution"),
    (RESPONSES, tools("file_search"), "file_search"),
    (RESPONSES, tools("image_generation"), "image_generation"),
    (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "code_execution"),
    (RESPONSES, {"tools": [{"type": "namespace", **tools("mcp")}]}, "mcp"),
    (RESPONSES, {"tools": {"type": "mcp"}}, "mcp"),
    (RESPONSES, {"tools": ["web_search"]}, "web_search"),
    (RESPONSES, {"tool_choice": {"type": "web_search_preview"}}, "web_search"),
    (RESPONSES, {"input": [{"type": "additional_tools", **tools("web_search")}]}, "web_search"),
    (RESPONSES, {"input": [{"type": "configuration_update", "tools": {"add": [{"type": "mcp"}]}}]}, "mcp"),
    (RESPONSES, {"input": [{"type": "mcp_approval_response", "approve": True}]}, "mcp"),
    (RESPONSES, said({"type": "input_file", "file_url": URL}, field="input"), "web_fetch"),
    (RESPONSES, {"input": [{"output": [{"type": "input_image", "image_url": URL}]}]}, "web_fetch"),
    (RESPONSES, {"prompt": {"id": "pmpt_1"}}, "prompt"),
    (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id"),
    (RESPONSES, {"model": "o3-deep-research"}, "web_search"),
    (CHAT, {"web_search_options": {}}, "web_search"),
    (CHAT, {"model": "gpt-4o-search-preview"}, "web_search"),
    (CHAT, {"model": "any/model:online"}, "web_search"),
    (CHAT, {"plugins": [{"id": "web"}]}, "plugins"),
    (CHAT, {"tools": [{"type": "function", "googleSearch": {}}]}, "web_search"),
    (CHAT, said({"type": "image_url", "image_url": {"url": URL}}), "web_fetch"),
    (CHAT, said({"type": "file", "file": {"file_data": URL}}), "web_fetch"),
    (CHAT, said({"type": "file", "file": {"file_id": "file_1"}}), "file_id"),
    (GEMINI, {"tools": [{"googleSearch": {}}]}, "web_search"),
    (GEMINI, {"tools": {"functionDeclarations": [{}], "url_context": {}}}, "web_fetch"),
    (GEMINI, {"tools": [{"codeExecution": {}}]}, "code_execution"),
    (GEMINI, {"tools": [{"mcpServers": [{}]}]}, "mcp"),
    (GEMINI, {"contents": {"parts": {"file_data": {"file_uri": URL}}}}, "web_fetch"),
    (GEMINI, {"contents": [{"parts": [{"functionResponse": {"parts": [{"fileData": {}}]}}]}]}, "web_fetch"),
    (GEMINI, {"generateContentRequest": {"tools": [{"urlContext": {}}]}}, "web_fetch"),
    (GEMINI, {"cachedContent": "cachedContents/1"}, "cachedContent"),
]


def needed(api, request):
    return list(permissions_needed(api, json.dumps(request).encode()))


@pytest.mark.parametrize(("api", "sent"), HARMLESS)
def test_a_conversation_with_the_agents_own_tools_needs_no_permission(api, sent):
    assert needed(api, sent) == []


@pytest.mark.parametrize(("api", "sent", "permission"), NEEDY)
def test_anything_else_needs_one(api, sent, permission):
    assert needed(api, sent) == [permission]


def respelled(value, rng):
    if isinstance(value, dict):
        spellings = (str.upper, str.title, lambda key: key.replace("_", ""), str)
        return {rng.choice(spellings)(key): respelled(inner, rng) for key, inner in value.items()}
    return [respelled(each, rng) for each in value] if isinstance(value, list) else value


def test_no_spelling_of_the_keys_hides_it():
    rng = random.Random(1)
    for api, sent, _ in NEEDY * 10:
        assert needed(api, other := respelled(sent, rng)), other


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"tools=web_search",
        b'{"tools": [{"type": "web_search"}], "tools": []}',
        b'{"tools": [{"type": "web_search", "Type": "function"}]}',
        b'{} {"tools": [{"type": "web_search"}]}',
        "{}".encode("utf-16"),
        pytest.param(b'{"input": ' + b"[" * 100_000, id="deep"),
    ],
)
def test_a_body_that_parsers_could_read_in_different_ways_is_unreadable(body):
    with pytest.raises(UnreadableRequestError):
        permissions_needed(RESPONSES, body)
