"""An agent tries to break a change with new tests. Only the failures that we reproduce count."""

import lazy_loader

# The public names are in __init__.pyi, and each is loaded on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
