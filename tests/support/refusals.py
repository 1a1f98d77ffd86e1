"""Asserting that an action says no, and why."""

from contextlib import contextmanager

import pytest

from executor.code.errors import ExecutorError
from ricefactor.lib.errors import Refusal


@contextmanager
def refused(code, match=None):
    with pytest.raises((Refusal, ExecutorError), match=match) as caught:
        yield
    assert caught.value.code == code, str(caught.value)
