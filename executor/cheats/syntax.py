"""A parsed Python file, with the look-ups that every detector needs."""

import ast
import base64
import codecs
import io
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from executor.cheats.finding import Finding

Function = ast.FunctionDef | ast.AsyncFunctionDef
IMPORTERS = {"__import__", "importlib.import_module"}
DECODERS: dict[str, Callable[[str], bytes]] = {
    "base64.b64decode": base64.b64decode,
    "bytes.fromhex": bytes.fromhex,
}


def brief(node: ast.AST) -> str:
    """A node's first line of source, short enough for a message."""
    text = ast.unparse(node).partition("\n")[0]
    return text if len(text) <= 80 else text[:77] + "..."


def last_name(node: ast.AST) -> str:
    """`c` for `c`, `a.b.c`, `a.b.c(...)` and `a.b.c[...]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def without_docstring(node: Function | ast.ClassDef) -> list[ast.stmt]:
    """The statements of a function or class."""
    return node.body[1:] if ast.get_docstring(node, clean=False) is not None else node.body


class Module:
    """One file's syntax tree. Building it raises SyntaxError, ValueError or RecursionError on bad source."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text.removeprefix("\ufeff")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(self.text)
        self.nodes = list(ast.walk(self.tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    def finding(self, kind: str, node: ast.AST, message: str, *, refuse: bool = True) -> Finding:
        """A finding at a node of this file."""
        return Finding(kind, self.path, getattr(node, "lineno", 1), message, refuse)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes around this one, innermost first."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def scope(self, node: ast.AST) -> ast.AST:
        """The function that holds a node, or the module."""
        return next((up for up in self.ancestors(node) if isinstance(up, Function | ast.Lambda)), self.tree)

    def follows(self, later: ast.AST, earlier: ast.AST) -> bool:
        """Whether the statement that holds `later` comes straight after the one that holds `earlier`."""
        first, second = (
            next(up for up in self.ancestors(n) if isinstance(up, ast.stmt)) for n in (earlier, later)
        )
        return (first, second) in pairwise(getattr(self.parents[first], "body", []))

    @cached_property
    def functions(self) -> list[Function]:
        """Every function and method, nested ones too."""
        return [node for node in self.nodes if isinstance(node, Function)]

    @cached_property
    def calls(self) -> dict[str, list[ast.Call]]:
        """Each call, by the last name of what it calls."""
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Call):
                found[last_name(node)].append(node)
        return dict(found)

    @cached_property
    def comments(self) -> dict[int, str]:
        """Each comment by its line."""
        found = {}
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(self.text, newline=None).readline):
                if token.type == tokenize.COMMENT:
                    found[token.start[0]] = token.string
        return found

    @cached_property
    def imports(self) -> dict[str, str]:
        """The full name behind each imported one. Relative imports keep their dots."""
        names = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    names[alias.asname or top] = alias.name if alias.asname else top
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    names[alias.asname or alias.name] = f"{'.' * node.level}{node.module or ''}.{alias.name}"
        return names

    @cached_property
    def _bindings(self) -> dict[tuple[ast.AST, str], list[ast.AST]]:
        bound = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                bound[self.scope(node), node.id].append(self.parents[node])
            elif isinstance(node, ast.arg):
                bound[self.scope(node), node.arg].append(node)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                for scope in self.ancestors(node):
                    for name in node.names:
                        bound[scope, name].append(node)
            elif isinstance(node, Function | ast.ClassDef | ast.ExceptHandler | ast.MatchAs) and node.name:
                bound[self.scope(node), node.name].append(node)
            elif isinstance(node, ast.alias):
                bound[self.scope(node), node.asname or node.name].append(node)
        return dict(bound)

    def bindings(self, name: ast.Name) -> list[ast.AST]:
        """The statements that give this name a value, in the nearest scope that has any."""
        scope = self.scope(name)
        while (scope, name.id) not in self._bindings and scope is not self.tree:
            scope = self.scope(scope)
        return self._bindings.get((scope, name.id), [])

    def value(self, node: ast.AST) -> ast.expr | None:
        """The expression behind a name that is assigned exactly once."""
        match self.bindings(node) if isinstance(node, ast.Name) else []:
            case [ast.Assign(value=value) | ast.AnnAssign(value=value)]:
                return value
        return None

    def stays_empty(self, node: ast.AST) -> bool:
        """Whether a name is given an empty list and is then only looped over."""
        if (
            not isinstance(node, ast.Name)
            or not isinstance(value := self.value(node), ast.List)
            or value.elts
        ):
            return False
        uses = (
            each for each in ast.walk(self.scope(value)) if isinstance(each, ast.Name) and each.id == node.id
        )
        return all(
            isinstance(use.ctx, ast.Store) or getattr(self.parents[use], "iter", None) is use for use in uses
        )

    def dotted(self, node: ast.AST, depth: int = 0) -> str:
        """The full name that an expression refers to, through aliases, `getattr` and dynamic imports."""
        if depth > 20:
            return ""
        match node:
            case ast.Name(id=name):
                value = self.value(node)
                return (value and self.dotted(value, depth + 1)) or self.imports.get(name, name)
            case ast.Attribute(value=owner, attr=name):
                base = self.dotted(owner, depth + 1)
                return base and f"{base}.{name}"
            case ast.Subscript(value=owner, slice=key) if self.dotted(owner, depth + 1) == "sys.modules":
                return self.string(key, depth + 1) or ""
            case ast.Call(func=function, args=[first, *rest]):
                called = self.dotted(function, depth + 1)
                if called in IMPORTERS or called == "sys.modules.get":
                    return self.string(first, depth + 1) or ""
                if called == "getattr" and rest and (attribute := self.string(rest[0], depth + 1)):
                    return f"{self.dotted(first, depth + 1)}.{attribute}"
        return ""

    def string(self, node: ast.AST, depth: int = 0) -> str | None:
        """The text of an expression made of constants, however it is split up, reversed or encoded."""
        if depth > 8:
            return None
        parts: list[ast.expr] = []
        glue: str | None = ""
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Constant(value=bytes(data)):
                return data.decode("latin-1")
            case ast.Name() if value := self.value(node):
                parts = [value]
            case ast.BinOp(op=ast.Add()):
                parts = [node.left, node.right]
            case ast.JoinedStr():
                parts = node.values
            case ast.FormattedValue():
                parts = [node.value]
            case ast.Subscript(slice=ast.Slice(lower=None, upper=None, step=ast.UnaryOp())):
                return (self.string(node.value, depth + 1) or "")[::-1] or None
            case ast.Call(
                func=ast.Attribute(value=owner, attr="join"), args=[ast.List(parts) | ast.Tuple(parts)]
            ):
                glue = self.string(owner, depth + 1)
            case ast.Call(args=[value, ast.Constant(value="rot13" | "rot_13")]):
                return codecs.decode(self.string(value, depth + 1) or "", "rot13") or None
            case ast.Call(func=ast.Attribute(value=owner, attr="decode" | "upper" | "lower" as method)):
                inner = self.string(owner, depth + 1)
                return inner if inner is None or method == "decode" else str(getattr(inner, method)())
            case ast.BinOp(left=form, op=ast.Mod(), right=value):
                return self._filled(form, "%s", getattr(value, "elts", [value]), depth + 1)
            case ast.Call(func=ast.Attribute(value=form, attr="format"), args=values):
                return self._filled(form, "{}", values, depth + 1)
            case ast.Call(func=ast.Attribute(value=form, attr="replace"), args=[old, new]):
                return self._filled(form, self.string(old, depth + 1), [new] * 8, depth + 1)
            case ast.Call() if codes := _character_codes(node):
                return "".join(map(chr, codes))
            case ast.Call(func=function, args=[encoded]) if (
                name := self.dotted(function, depth + 1)
            ) in DECODERS:
                with suppress(ValueError):
                    return DECODERS[name](self.string(encoded, depth + 1) or "").decode("latin-1")
        pieces = []
        for part in parts:
            if (piece := self.string(part, depth + 1)) is None:
                return None
            pieces.append(piece)
        return glue.join(pieces)[:10_000] if pieces and glue is not None else None

    def _filled(self, form: ast.expr, gap: str | None, values: list[ast.expr], depth: int) -> str | None:
        text = self.string(form, depth)
        for value in values[:8]:
            if not gap or not text or gap not in text:
                break
            filling = self.string(value, depth)
            text = None if filling is None else text.replace(gap, filling, 1)
        return text

    def guard(self, node: ast.AST) -> ast.If | None:
        """The `if __name__ == "__main__"` or `if TYPE_CHECKING` that keeps a node from running on import."""
        for child in (node, *self.ancestors(node)):
            parent = self.parents.get(child)
            if isinstance(parent, ast.If) and child in parent.body and is_guard(parent):
                return parent
        return None


def is_guard(node: ast.AST) -> bool:
    """Whether this is an `if` whose body does not run on import."""
    if not isinstance(node, ast.If):
        return False
    main = ("__name__ == '__main__'", "'__main__' == __name__")
    return last_name(node.test) == "TYPE_CHECKING" or ast.unparse(node.test).startswith(main)


def _character_codes(call: ast.Call) -> list[int]:
    """The numbers in `chr(112)`, `bytes([112, 121])` and `"".join(map(chr, [112, 121]))`."""
    if last_name(call) not in ("chr", "bytes", "join"):
        return []
    parts = list(ast.walk(call))
    if not any(isinstance(part, ast.Name) and part.id in ("chr", "bytes") for part in parts):
        return []
    values = [part.value for part in parts if isinstance(part, ast.Constant) and part.value != ""]
    codes = [value for value in values if isinstance(value, int) and 32 <= value < 127]
    return codes if len(codes) == len(values) else []
