"""How values pass through the built-in collections and the functions that work on them."""

from executor.code.refactor.python.values import (
    Class,
    Foreign,
    Instance,
    Items,
    Value,
    Values,
    sequence,
    unique,
)

_SAME_ELEMENTS = {"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "deque"}
_ONE_ELEMENT = {"next", "min", "max", "choice", "anext"}
_SAME_VALUE = {"copy", "deepcopy", "replace", "partial", "closing", "create_autospec", "param", "dict"}
_PLAIN = {"str", "bytes", "int", "float", "bool", "repr", "len", "open", "bytearray"}


def elements(values: Values) -> Values:
    """What iterating over these collections gives."""
    found = [value for value in values if isinstance(value, Items)]
    return unique(unique(items.slots) if items.shape == "tuple" else items.slots[0] for items in found)


def item(values: Values, position: int | None = None) -> Values:
    """What indexing gives; `position` picks from a tuple."""
    found = []
    for value in values:
        if not isinstance(value, Items):
            continue
        if value.shape == "tuple" and position is not None and position < len(value.slots):
            found.append(value.slots[position])
        else:
            found.append(value.slots[1] if value.shape == "mapping" else elements((value,)))
    return unique(found)


def method_result(items: Items, method: str) -> Values:
    """What a collection's method returns."""
    if method in ("get", "pop", "popleft", "setdefault"):
        return item((items,))
    if method == "items":
        return sequence((Items("tuple", items.slots),))
    if method in ("keys", "values"):
        return sequence(items.slots[0 if method == "keys" else -1])
    return (items,) if method == "copy" else ()


def passes_values_on(name: str) -> bool:
    """Whether `function_result` needs the arguments of the function called `name`."""
    return name in _SAME_ELEMENTS | _ONE_ELEMENT | _SAME_VALUE | {"enumerate", "zip", "filter", "type"}


def iterates_over(name: str, count: int) -> bool:
    """Whether the function called `name` iterates over its `count` arguments."""
    if name in ("min", "max"):
        return count == 1
    return name in _SAME_ELEMENTS | _ONE_ELEMENT | {"enumerate", "zip", "filter"}


def function_result(name: str, arguments: list[Values]) -> Values:
    """What a built-in or library function returns, where that is well known."""
    first = arguments[0] if arguments else ()
    if name in _SAME_ELEMENTS or name == "filter":
        return sequence(elements(arguments[-1] if arguments else ()))
    if name in _ONE_ELEMENT:
        return elements(first) or (first if name in ("min", "max") and len(arguments) > 1 else ())
    if name in _SAME_VALUE:
        return first
    if name in ("enumerate", "zip"):
        columns = [(Foreign(),), elements(first)] if name == "enumerate" else map(elements, arguments)
        return sequence((Items("tuple", tuple(columns)),))
    if name == "type":
        classes: list[Class] = [value.of for value in first if isinstance(value, Instance)]
        return tuple(classes)
    return (Foreign(),) if name in _PLAIN or (name[:1].isupper() and "Mock" not in name) else ()


def filled(value: Value, added: Values) -> Values:
    """A collection that started empty, with what is put into it later."""
    if isinstance(value, Items) and value.slots and not value.slots[-1]:
        return (Items(value.shape, (*value.slots[:-1], added)),)
    return (value,)
