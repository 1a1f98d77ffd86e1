"""The text helpers that the apps share with the executors."""

from executor.text import counted, storable, storable_json

__all__ = ["counted", "storable", "storable_json"]
