"""Moved to `executor.cheats`, whose modules answer to their earlier names too."""

import sys
from importlib import import_module
from pkgutil import iter_modules

from executor import cheats

for _module in iter_modules(cheats.__path__):
    sys.modules[f"{__name__}.{_module.name}"] = import_module(f"{cheats.__name__}.{_module.name}")
sys.modules[__name__] = cheats
