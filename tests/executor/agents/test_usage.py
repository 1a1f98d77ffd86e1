"""The tokens that an answer is billed for, in each provider's way of counting them."""

import json

import pytest

from executor.agents.provider_tools import CHAT, GEMINI, MESSAGES, RESPONSES
from executor.agents.usage import events_in, usage_of

RESPONSE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 900},
    "output_tokens": 50,
    "output_tokens_details": {"reasoning_tokens": 30},
    "total_tokens": 1050,
}
COMPLETION = {
    "prompt_tokens": 1000,
    "prompt_tokens_details": {"cached_tokens": 900},
    "completion_tokens": 50,
    "completion_tokens_details": {"reasoning_tokens": 30},
}
PROMPT = {"promptTokenCount": 1000, "cachedContentTokenCount": 900, "thoughtsTokenCount": 30}
MESSAGE = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50}
WRITES = {"cache_creation_input_tokens": 300, "cache_creation": {"ephemeral_1h_input_tokens": 100}}
ITERATIONS = [
    {"type": "compaction", "input_tokens": 5000, "output_tokens": 200},
    {"type": "message", **MESSAGE},
]


def billed(api, answer):
    usage = usage_of(api, events_in(answer.encode()))
    return usage and (round(usage.input, 6), usage.output)


@pytest.mark.parametrize(
    ("api", "answer", "expected"),
    [
        (RESPONSES, {"model": "gpt-5.1-codex-mini", "usage": RESPONSE}, (190, 50)),
        (RESPONSES, {"model": "gpt-4.1", "usage": RESPONSE}, (325, 50)),
        (RESPONSES, {"usage": RESPONSE | {"input_tokens_details": {"cache_write_tokens": 400}}}, (1100, 50)),
        (CHAT, {"usage": COMPLETION}, (190, 50)),
        (CHAT, {"model": "openai/gpt-4o-mini", "usage": COMPLETION}, (550, 50)),
        (CHAT, {"usage": COMPLETION | {"cache_read_input_tokens": 900}}, (190, 50)),
        (CHAT, {"usage": COMPLETION | {"total_tokens": 1080}}, (190, 80)),
        (GEMINI, {"usageMetadata": PROMPT | {"candidatesTokenCount": 20}}, (190, 50)),
        (GEMINI, {"usageMetadata": PROMPT | {"toolUsePromptTokenCount": 10}}, (200, 30)),
        (MESSAGES, {"usage": MESSAGE}, (190, 50)),
        (MESSAGES, {"usage": MESSAGE | WRITES}, (190 + 250 + 200, 50)),
        (MESSAGES, {"usage": MESSAGE | {"iterations": ITERATIONS}}, (5190, 250)),
        (MESSAGES, {"usage": MESSAGE, "content": [{"input": {"output_tokens": 99999}}]}, (190, 50)),
        (RESPONSES, {"model": "o3-2025-04-16", "usage": RESPONSE}, (325, 50)),
        (RESPONSES, {"model": "o3-mini", "usage": RESPONSE}, (550, 50)),
        (RESPONSES, {"model": "gpt-6.1-sol", "usage": RESPONSE}, (145, 50)),
        (MESSAGES, {"model": "claude-opus-5-5", "usage": MESSAGE}, (145, 50)),
        (MESSAGES, {"model": "claude-fable-5-1", "usage": MESSAGE}, (122.5, 50)),
        (MESSAGES, {"model": "claude-fable-5-20260101", "usage": MESSAGE}, (190, 50)),
        (CHAT, {"usage": None}, None),
    ],
)
def test_an_answer_costs_the_same_whole_or_streamed(api, answer, expected):
    assert billed(api, json.dumps(answer, indent=1)) == expected
    assert billed(api, json.dumps([answer, answer])) == expected
    assert billed(api, f": ping\r\n\r\ndata:{json.dumps(answer)}\r\n\r\ndata: [DONE]\r\n\r\n") == expected


@pytest.mark.parametrize(
    ("api", "events"),
    [
        (
            MESSAGES,
            [{"message": {"usage": MESSAGE | {"output_tokens": 1}}}, {"usage": {"output_tokens": 50}}],
        ),
        (RESPONSES, [{"response": {"usage": None}}, {"response": {"usage": RESPONSE}}]),
        (CHAT, [{"usage": None}, {"choices": [], "usage": COMPLETION}]),
        (GEMINI, [{"usageMetadata": PROMPT | {"candidatesTokenCount": count}} for count in (5, 20)]),
    ],
)
def test_a_streams_counts_are_running_totals(api, events):
    assert billed(api, "".join(f"event: x\ndata: {json.dumps(each)}\n\n" for each in events)) == (190, 50)
