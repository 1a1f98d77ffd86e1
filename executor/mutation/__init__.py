"""Small, deliberate faults in source code. Those that no test notices show what the tests leave open.

This package chooses the faults from syntax trees, and runs nothing.
"""

import lazy_loader

# The public names are in __init__.pyi, and each is loaded on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
