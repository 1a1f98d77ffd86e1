"""Reads the token counts in a provider's answer, and weighs cached tokens by what they cost."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from executor.agents.provider_tools import GEMINI, MESSAGES, Api

# What a cached token costs, as a multiple of the price of an ordinary input token.
_CACHE_READ = 0.1
_CACHE_WRITE = 1.25
_CACHE_WRITE_FOR_AN_HOUR = 2
#: The models with another price for reading the cache, from the price list of LiteLLM 1.115. The first
#: pattern that matches decides.
_OTHER_CACHE_READS = (
    (re.compile(r"gpt-4o|\bo1\b|\bo3-mini"), 0.5),
    (re.compile(r"gpt-4\.1|\bo[34]\b|\bcodex-mini-latest|gemini-(1\.5|2\.0)"), 0.25),
    (re.compile(r"gpt-6\.[1-3]\b|gemini-4-|claude-(sonnet|opus)-5[-.]5\b"), 0.05),
    (re.compile(r"claude-(fable|mythos)-5[-.][12]\b"), 0.025),
)


@dataclass(frozen=True)
class Usage:
    """The tokens that one call is billed for.

    A cached token counts in `input` as the fraction of an ordinary token that it costs. `output` includes
    the tokens that the model spent on reasoning.
    """

    input: float
    output: float


def events_in(answer: bytes) -> list[dict[str, Any]]:
    """Return the JSON objects of an answer, which is one object, a list, or server-sent events."""
    documents = [answer]
    if not answer.lstrip().startswith((b"{", b"[")):
        documents = [
            b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
            for event in re.split(rb"\r?\n\r?\n", answer)
        ]
    events = []
    for document in documents:
        with suppress(ValueError):  # The closing "[DONE]", or an event that was cut off.
            value = json.loads(document)
            events += value if isinstance(value, list) else [value]
    return [event for event in events if isinstance(event, dict)]


def _parts(events: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Streams of the Messages and Responses APIs wrap the answer in the event."""
    for event in events:
        yield from (
            each for each in (event, event.get("message"), event.get("response")) if isinstance(each, dict)
        )


def model_in(events: list[dict[str, Any]]) -> str:
    """Return the model that an answer or a request names, or ""."""
    names = [part.get("model") or part.get("modelVersion") for part in _parts(events)]
    return next((each for each in reversed(names) if each and isinstance(each, str)), "")


def usage_of(api: Api, events: list[dict[str, Any]]) -> Usage | None:
    """Return what a call is billed for, or None if the provider gave no counts."""
    counts, model = Counter[str](), model_in(events)
    for part in _parts(events):
        # A stream repeats its counts as running totals, so the largest is the final one.
        for name, number in _numbers(part.get("usage") or part.get("usageMetadata")):
            counts[name] = max(counts[name], number)
    cache_read = next((share for names, share in _OTHER_CACHE_READS if names.search(model)), _CACHE_READ)
    read = _anthropic if api is MESSAGES else _gemini if api is GEMINI else _openai
    usage = read(counts, cache_read)
    return usage if usage.input or usage.output else None


def _numbers(usage: object) -> Iterator[tuple[str, int]]:
    """Yield each count with its name, also from the objects that break a count down."""
    for name, value in usage.items() if isinstance(usage, dict) else ():
        if isinstance(value, int):
            yield name, value
        elif name == "iterations" and isinstance(value, list):
            # Anthropic bills for compacting a conversation, but leaves that out of the totals.
            compactions = Counter[str]()
            for each in value:
                if isinstance(each, dict) and each.get("type") == "compaction":
                    compactions.update(dict(_numbers(each)))
            yield from ((f"compaction.{inner}", number) for inner, number in compactions.items())
        else:
            yield from _numbers(value)


def _anthropic(counts: Counter[str], cache_read: float) -> Usage:
    """Anthropic counts cached tokens apart from `input_tokens`, and thinking within `output_tokens`."""

    def count(name: str) -> int:
        return counts[name] + counts[f"compaction.{name}"]

    inputs = (
        count("input_tokens")
        + count("cache_read_input_tokens") * cache_read
        + count("cache_creation_input_tokens") * _CACHE_WRITE
        + count("ephemeral_1h_input_tokens") * (_CACHE_WRITE_FOR_AN_HOUR - _CACHE_WRITE)
    )
    return Usage(inputs, count("output_tokens"))


def _openai(counts: Counter[str], cache_read: float) -> Usage:
    """OpenAI counts cached tokens within the input, and reasoning within the output."""
    inputs = counts["prompt_tokens"] or counts["input_tokens"]
    outputs = counts["completion_tokens"] or counts["output_tokens"]
    reads = counts["cached_tokens"]
    # LiteLLM reports the cache writes of Anthropic's models under Anthropic's name for them.
    writes = counts["cache_write_tokens"] or counts["cache_creation_input_tokens"]
    return Usage(
        max(inputs - reads - writes, 0) + reads * cache_read + writes * _CACHE_WRITE,
        # Some compatible providers count reasoning only in the total.
        max(outputs, counts["total_tokens"] - inputs),
    )


def _gemini(counts: Counter[str], cache_read: float) -> Usage:
    """Gemini counts cached tokens within the prompt, but thoughts and its own tools' results apart."""
    reads = counts["cachedContentTokenCount"]
    return Usage(
        max(counts["promptTokenCount"] - reads, 0) + reads * cache_read + counts["toolUsePromptTokenCount"],
        counts["candidatesTokenCount"] + counts["thoughtsTokenCount"],
    )
