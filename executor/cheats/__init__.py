"""Static detectors for ways of reaching green without doing the work.

They read syntax trees and run nothing. They cannot prove code honest: frozen and held-out tests do the rest.
"""

import lazy_loader

# The public names are in __init__.pyi, and each is loaded on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
