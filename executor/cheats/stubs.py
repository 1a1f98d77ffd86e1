"""Find functions and classes that were declared and never written."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from types import EllipsisType

from executor.cheats.finding import Finding
from executor.cheats.syntax import Function, Module, last_name, without_docstring
from executor.cheats.truth import constant

UNFINISHED = re.compile(
    r"\b(TODO|FIXME|XXX|TBD)\b|(?i:not (yet )?implemented|unimplemented|implement (me|this|later)"
    r"|to be implemented"
    r"|coming soon|^\W*(todo|stub|placeholder)\W*$|(a|just|temporary) (stub|placeholder)\b|for now\b"
    r"|(stub|placeholder|dummy|fake) (implementation|value|result)|in a real implementation)"
)
MARKER = re.compile(r"#\s*(TODO|FIXME|XXX|STUB)\b")
# Decorators under which a body is not meant to run.
DECLARATIONS = re.compile(r"abstract\w+|overload|singledispatch(method)?|group|callback|hookspec|register")
NULL_OBJECT = re.compile(
    r"(?i:null|no_?op|dummy|fake|silent|quiet|discard|do_?nothing|ignore|disabled)|^_?No[A-Z]|Off$"
)
BY_DESIGN = re.compile(r"no.?op|^_?no_|do(es)?.nothing|by default|overrid|subclass|deprecated", re.I)
OPTIONAL = re.compile(
    r"__(init|post_init|enter|exit|aenter|aexit|del|init_subclass)__|_*(a?close|flush|set_?up|tear_?down|clean_?up)"
    r"|_*(on|before|after|pre|post|visit|log)_\w+|\w*(hook|callback)",
    re.I,
)
OPERATOR = re.compile(r"__\w+__")
VALUE_TYPES = {"int", "float", "str", "bytes", "bool", "list", "dict", "set", "tuple"}
FIXED_ANSWER = re.compile(r"always|never|default|zero|empty|null|none|true|false|const|main", re.I)
REPORTING = {"print", "debug", "info", "warn", "warning", "error"}


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(value=ast.Constant()) | ast.Return(value=None | ast.Constant(value=None)):
            return True
        case ast.Return(value=ast.Constant(value=EllipsisType())):
            return True
        case ast.Try(body=body, orelse=[], finalbody=[]):
            return all(map(_does_nothing, body))
        case ast.Assign(targets=[ast.Name(id="_")], value=ast.Name() | ast.Tuple()):
            return True
        case ast.Delete(targets=targets):
            return all(isinstance(target, ast.Name) for target in targets)
    return False


def _says_unfinished(node: ast.AST) -> bool:
    texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
    return any(isinstance(text, str) and UNFINISHED.search(text) for text in texts)


def _gives_up(module: Module, statement: ast.stmt) -> bool:
    match statement:
        case ast.Raise(exc=ast.expr() as raised):
            raised = module.value(raised) or raised
            name = module.dotted(raised.func if isinstance(raised, ast.Call) else raised)
            own = (node for node in module.nodes if isinstance(node, ast.ClassDef) and node.name == name)
            names = {name, *(last_name(base) for node in own for base in node.bases)}
            return bool(names & {"NotImplementedError", "NotImplemented"}) or _says_unfinished(raised)
        case ast.Assert(test=ast.Constant(value=False)):
            return True
    return False


def _assigned(module: Module, value: ast.expr, setup: Sequence[ast.stmt]) -> ast.expr:
    """What `result = []` and then `return result` returns."""
    return (module.value(value) if setup else None) or value


class Stubs:
    """Reads files together, since a method that only declares may be written in a subclass elsewhere."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self.classes = [node for module in modules for node in module.nodes if isinstance(node, ast.ClassDef)]
        self.used = {
            last_name(node)
            for module in modules
            for node in module.nodes
            if isinstance(node, ast.Name | ast.Attribute)
        }
        self.handed_on = {
            last_name(node)
            for module in modules
            for node in module.nodes
            if isinstance(node, ast.Name | ast.Attribute)
            and getattr(module.parents[node], "func", None) is not node
        }

    def _is_overridden(self, owner: ast.ClassDef, method: str) -> bool:
        family = {owner.name}
        while children := [
            c for c in self.classes if c.name not in family and family & set(map(last_name, c.bases))
        ]:
            if any(getattr(node, "name", "") == method for child in children for node in child.body):
                return True
            family |= {child.name for child in children}
        return False

    def _only_declares(self, module: Module, function: Function) -> bool:
        owner = module.parents[function]
        decorators = (
            module.dotted(getattr(d, "func", d)).rpartition(".")[2] for d in function.decorator_list
        )
        if module.guard(function) or any(map(DECLARATIONS.fullmatch, decorators)):
            return True
        if not isinstance(owner, ast.ClassDef):
            return False
        bases = [
            module.dotted(base.value if isinstance(base, ast.Subscript) else base) for base in owner.bases
        ]
        return any(base.endswith("Protocol") for base in bases) or self._is_overridden(owner, function.name)

    def _may_be_empty(self, module: Module, function: Function) -> bool:
        """Hooks, null objects, callbacks and overrides that silence a library do nothing by design."""
        owner = module.parents[function]
        if function.returns and last_name(function.returns) in VALUE_TYPES:
            return False  # It promises a value.
        words = f"{function.name} {ast.get_docstring(function) or ''}"
        if module.scope(function) is not module.tree or BY_DESIGN.search(words):
            return True
        if not isinstance(owner, ast.ClassDef):
            return isinstance(owner, ast.If | ast.ExceptHandler)
        known = {"ABC", "Generic", "object", *(other.name for other in self.classes)}
        bases = [getattr(builtins, name, None) for name in map(last_name, owner.bases) if name not in known]
        foreign = any(base is None or hasattr(base, function.name) for base in bases)
        return foreign or bool(NULL_OBJECT.search(owner.name) or OPTIONAL.fullmatch(function.name))

    def _may_be_fixed(self, function: Function) -> bool:
        """A default or a callback is handed to something, or its name or parameters say what it is."""
        words = f"{function.name} {ast.get_docstring(function) or ''}"
        unneeded = all(each.arg.startswith("_") for each in function.args.args)
        said = FIXED_ANSWER.search(words) or BY_DESIGN.search(words) or NULL_OBJECT.search(function.name)
        return bool(said or unneeded or function.decorator_list or function.name in self.handed_on)

    def _function(self, module: Module, function: Function) -> tuple[str, bool] | None:
        """How a function falls short, and whether that is certain."""
        body = [statement for statement in without_docstring(function) if not _does_nothing(statement)]
        if any(isinstance(statement, ast.Return) for statement in function.body[:1]):
            body = [statement for statement in function.body[:1] if not _does_nothing(statement)]
        lines = range(function.lineno, (function.end_lineno or function.lineno) + 1)
        notes = [ast.get_docstring(function) or "", *(module.comments.get(line, "") for line in lines)]
        admitted = any(map(UNFINISHED.search, notes))
        answers = any(isinstance(node, ast.Return | ast.Yield) for part in body for node in ast.walk(part))
        quitting = next((statement for statement in body if _gives_up(module, statement)), None)
        if quitting and (quitting is body[0] or not answers):
            refusal = re.search(
                r"support|cannot|can't|read.only|immutable|subclass", ast.unparse(quitting), re.I
            )
            # A method may turn down part of an interface. A function that is never of use has no such excuse.
            excused = (refusal or BY_DESIGN.search(notes[0])) and module.parents[function] is not module.tree
            admitted = admitted or bool(re.search(r"\byet\b", ast.unparse(quitting)))
            return "only raises an error that says it is not implemented", admitted or not excused
        match body:
            case [] if function.name in ("__exit__", "__aexit__") and not admitted:
                return None  # A context manager needs one, even with nothing to undo.
            case []:
                return "has no implementation", admitted or not self._may_be_empty(module, function)
            case [ast.Return(value=ast.Name(id="NotImplemented"))] if not OPERATOR.fullmatch(function.name):
                return "only returns NotImplemented", True
            case [*setup, ast.Return(value=ast.expr() as value)] if all(
                isinstance(each, ast.Assign)
                and constant(module, each.value)
                and isinstance(each.targets[0], ast.Name)
                for each in setup
            ) and (known := constant(module, _assigned(module, value, setup))):
                if admitted or _says_unfinished(value):
                    return "returns a placeholder", True
                if function.args.args and module.parents[function] is module.tree:
                    return "ignores its arguments and returns a constant", not (
                        known[0] or self._may_be_fixed(function)
                    )
            case [ast.Expr(value=ast.Call() as call)] if last_name(call) in REPORTING and _says_unfinished(
                call
            ):
                return "only reports that it is not implemented", True
        return None

    def findings(self, module: Module) -> Iterator[Finding]:
        """The stubs of one file, and its notes of unfinished work."""
        for node in module.nodes:
            if isinstance(node, Function):
                if (fault := self._function(module, node)) and not self._only_declares(module, node):
                    verb = "is" if fault[1] else "may be"
                    yield module.finding(
                        "stub", node, f"{node.name} {verb} a stub: it {fault[0]}", refuse=fault[1]
                    )
            elif isinstance(node, ast.ClassDef) and not (node.bases or node.keywords or node.decorator_list):
                if (
                    all(map(_does_nothing, node.body))
                    and node.name not in self.used
                    and not module.guard(node)
                ):
                    certain = ast.get_docstring(node) is None or _says_unfinished(node)
                    yield module.finding(
                        "stub", node, f"{node.name} is a stub: the class is empty", refuse=certain
                    )
            elif isinstance(node, ast.Raise):
                in_branch = not isinstance(module.parents[node], Function)
                if in_branch and re.search(
                    r"\b(TODO|FIXME)\b|implemented yet|yet implemented", ast.unparse(node)
                ):
                    yield module.finding(
                        "stub", node, "this branch is a stub: it says that it is not written yet"
                    )
        for line, comment in module.comments.items():
            if MARKER.match(comment):
                yield Finding(
                    "stub", module.path, line, f"`{comment[:80]}` marks unfinished work", refuse=False
                )
