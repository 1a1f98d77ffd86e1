"""A visible skip for tests that need a working sandbox."""

import pytest

from executor.sandbox import probe

needs_sandbox = pytest.mark.skipif(not probe().available, reason=probe().reason)
