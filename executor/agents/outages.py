"""Tells a provider's temporary errors from lasting ones, and decides how long to wait before a retry."""

import math
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

#: How long a provider may fail without a break before the agent is stopped.
LONGEST_OUTAGE_SECONDS = 180
SHORTEST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 20
#: If no call was made for this long, nobody knows whether the outage went on, so a new one begins.
_GAP_SECONDS = 60
#: How OpenAI and Codex's subscriptions say that a 429 will not pass by waiting.
_USED_UP = re.compile(r'"(insufficient_quota|usage_limit_reached|usage_not_included)"')
#: Gemini puts its delay in the body, and not in a header.
_GEMINI_DELAY = re.compile(r'"retryDelay"\s*:\s*"([\d.]+)s"')


@dataclass(frozen=True)
class Failure:
    """A call that failed. `cause` completes a sentence that starts with "The agent"."""

    cause: str
    is_temporary: bool
    #: The seconds that the provider asked to be left alone for.
    retry_after: float = 0


def is_temporary(status: int, headers: Mapping[str, str], body: str) -> bool:
    """Return whether the same call may succeed later, by the rules of the providers' own clients."""
    if (advice := headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    return (status in (408, 409, 429) or status >= 500) and not _USED_UP.search(body)


def retry_after(headers: Mapping[str, str], body: str) -> float:
    """Return the seconds that an error asks the caller to wait, or 0 if it does not say."""
    asked, in_body = headers.get("retry-after", ""), _GEMINI_DELAY.search(body)
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers.get("retry-after-ms", "")) / 1000,
        lambda: float(asked),
        lambda: parsedate_to_datetime(asked).timestamp() - time.time(),
        lambda: float(in_body[1] if in_body else ""),
    )
    for read in readings:
        with suppress(ValueError):
            if 0 < (seconds := read()) < math.inf:
                return seconds
    return 0


class Outage:
    """Times an unbroken series of temporary errors, over all the calls of one agent.

    Time decides when to give up, and not the number of errors, since clients retry at their own pace.
    """

    def __init__(self) -> None:
        #: The latest error, or nothing while the provider answers.
        self.cause = ""
        self._began = self._retry_at = 0.0
        self._lock = threading.Lock()

    def end(self) -> None:
        """Record that the provider has answered."""
        self.cause = ""

    def record(self, failure: Failure, called_at: float) -> float:
        """Record a failed call, made at that `time.monotonic()`. Returns the seconds to wait.

        Raises TimeoutError, with the reason, if the outage has lasted too long or is sure to.
        """
        with self._lock:
            now = time.monotonic()
            if not self.cause or called_at - self._retry_at > _GAP_SECONDS:
                self._began = now
            self.cause, lasted = failure.cause, now - self._began
            if lasted >= LONGEST_OUTAGE_SECONDS:
                raise TimeoutError(f"{failure.cause}. That went on for {lasted:.0f} seconds; resume later")
            if failure.retry_after > LONGEST_OUTAGE_SECONDS:
                asked = f"The provider asks for a wait of {failure.retry_after:.0f} seconds"
                raise TimeoutError(f"{failure.cause}. {asked}; resume after that")
            # Waiting as long as the outage has lasted doubles the wait with each retry.
            wait = max(failure.retry_after or min(lasted, _LONGEST_BACKOFF_SECONDS), SHORTEST_WAIT_SECONDS)
            self._retry_at = now + wait
            return wait
