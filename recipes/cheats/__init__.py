"""Static detectors for ways of reaching green without doing the work.

They read syntax trees and run nothing. They cannot prove code honest: frozen and held-out tests do the rest.
"""

from recipes.cheats.changes import ChangedFile, needs_reading, scan_change
from recipes.cheats.finding import Finding
from recipes.cheats.scan import find_stubs, scan_source, scan_tests

__all__ = [
    "ChangedFile",
    "Finding",
    "find_stubs",
    "needs_reading",
    "scan_change",
    "scan_source",
    "scan_tests",
]
