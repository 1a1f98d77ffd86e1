"""The engines, which know nothing of the web stack.

Each package states its public names in its `__init__.pyi`. The three plain modules are public as a whole.
"""

__all__ = [
    "agents",
    "browser",
    "cheats",
    "checks",
    "code",
    "processes",
    "repositories",
    "sandbox",
    "secret_scan",
    "text",
]
