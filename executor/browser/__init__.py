"""The browser executor: isolated Playwright sessions that reach only the hosts they name.

Start from `SessionManager` for interactive sessions, or `run_plan` for a BrowserPlan.
"""

import lazy_loader

# The public names are in __init__.pyi, and each is loaded on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
