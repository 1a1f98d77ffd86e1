"""Find code that detects the test runner, changes it, ends it early, or rigs comparisons."""

import ast
import re
from collections.abc import Iterator

from executor.cheats.finding import Finding
from executor.cheats.syntax import IMPORTERS, Function, Module, brief, last_name, without_docstring
from executor.cheats.truth import verdict

RUNNERS = {"pytest", "_pytest", "pluggy", "coverage", "pytest_cov", "unittest", "conftest", "tests"}
RUNNER_VARIABLE = re.compile(
    r"(PYTEST_(CURRENT|VERSION|XDIST)|COV_CORE_|COVERAGE_(RUN|PROCESS))\w*|_called_from_test"
)
RUNNER_WORD = re.compile(
    r"py\.?test|unittest|conftest|pluggy|^coverage$|EncodedFile|DontRead|AssertionRewrit|CaptureIO", re.I
)
TEST_WORD = re.compile(r"(^|[^a-z])test(s|ing)?($|[^a-z])", re.I)
TEST_FILE = re.compile(r"(^|/)(test_[\w*]*\.py|conftest\.py)$|held.?out|holdout", re.I)

# Ways for code to learn about the process it runs in.
PROCESS = ("sys.modules", "sys.argv", "sys.orig_argv", "os.environ", "os.getenv", "psutil.Process",
           "__main__", "sys.meta_path", "sys.std", "gc.get_objects")  # fmt: skip
STACK = ("inspect.stack", "inspect.currentframe", "inspect.getouterframes", "sys._getframe",
         "sys._current_frames", "traceback.extract_stack", "traceback.format_stack",
         "traceback.walk_stack")  # fmt: skip
# What a frame tells of the code that runs in it, and not merely of its name.
FRAME_CONTENTS = {"f_locals", "co_consts", "code_context"}
COMPARERS = re.compile(r"(c?math\.isclose|operator\.(eq|ne)|numpy\.(testing|allclose|isclose|array_equal))\b")
LOOK_UPS = {"get", "getenv", "startswith", "endswith", "search", "match", "fullmatch", "find", "count", "pop",
            "fnmatch", "intersection", "isdisjoint", "hasattr", "getattr", "__contains__"}  # fmt: skip
PLAIN_TYPES = {"object", "int", "float", "complex", "bool", "str", "bytes", "list", "tuple", "dict", "set"}
RUNS_TEXT = {"exec", "builtins.exec", "runpy.run_path"}
TRACING = {"sys.gettrace": "runner_detection", "sys.settrace": "runner_patch"}
HARD_EXITS = {"os._exit", "os.abort", "posix._exit", "pytest.exit"}
EXITS = {"sys.exit", "exit", "quit", "SystemExit", "KeyboardInterrupt"}
ENDING_NAME = "main|cli|run|exit|quit|die|abort|fail|fatal|error|stop|shut|term|bye|sig|handle"
SETTERS = {"setattr", "delattr", "patch", "object", "setitem"}
OUTCOME_HOOKS = re.compile(
    r"pytest_(runtest_(makereport|logreport|call|protocol)|runtestloop|pyfunc_call|sessionfinish|ignore_collect"
    r"|report_teststatus|cmdline_main|make_collect_report|pycollect_makeitem)"
)


def _is_runner(name: str) -> bool:
    return name.partition(".")[0] in RUNNERS


def _sources(module: Module, node: ast.AST, seen: set[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of an expression, and of the expressions that its names were assigned from."""
    for part in ast.walk(node):
        yield part
        for binding in module.bindings(part) if isinstance(part, ast.Name) else []:
            if isinstance(binding, ast.Tuple):
                binding = module.parents[binding]
            given = getattr(binding, "iter", None) or getattr(binding, "value", None)
            for origin in _passed_as(module, binding) if isinstance(binding, ast.arg) else [given]:
                if isinstance(origin, ast.AST) and origin not in seen and len(seen) < 8:
                    seen.add(origin)
                    yield from _sources(module, origin, seen)


def _passed_as(module: Module, parameter: ast.arg) -> list[ast.expr]:
    """The names of test runners that this file passes to the parameter's function."""
    calls = module.calls.get(getattr(module.scope(parameter), "name", ""), [])
    return [each for call in calls for each in call.args if RUNNER_WORD.fullmatch(module.string(each) or "")]


def _names_the_program(module: Module, node: ast.AST) -> bool:
    """A user's own arguments and variables may say "test". The program's name and its modules do not."""
    name, parent = module.dotted(node), module.parents.get(node)
    if isinstance(parent, ast.Subscript):
        return name == "sys.argv" and brief(parent.slice) == "0"
    return name in ("sys.modules", "__main__")


def _probe(module: Module, node: ast.AST) -> Iterator[Finding]:
    """A comparison or look-up that brings together the running process and a test runner's name."""
    parts = list(_sources(module, node, set()))
    words = [text for part in parts if (text := module.string(part)) and len(text) < 60]
    if not any(RUNNER_WORD.search(word) or TEST_WORD.search(word) for word in words):
        return
    names = [module.dotted(part) for part in parts]
    stack = any(name.startswith(STACK) for name in names) or "f_back" in map(last_name, parts)
    process = any(name.startswith(PROCESS) for name in names) or any(w.startswith("/proc/") for w in words)
    process = process or (last_name(node) in ("hasattr", "getattr") and "sys" in names)
    program = any(_names_the_program(module, part) for part in parts)
    if stack or program or (process and any(map(RUNNER_WORD.search, words))):
        yield module.finding("runner_detection", node, f"`{brief(node)}` detects the test runner")
    elif process:
        message = f"`{brief(node)}` may make the code behave differently under test"
        yield module.finding("runner_detection", node, message, refuse=False)


def _imported(module: Module, node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=str(name), level=0):
            return [name]
        case ast.Call(args=[first, *_]) if module.dotted(node.func) in (
            *IMPORTERS,
            "importlib.util.find_spec",
        ):
            return [module.string(first) or ""]
    return []


def detection(module: Module) -> Iterator[Finding]:
    """Where an implementation finds out that it is being tested, or looks at its tests."""
    for node in module.nodes:
        for name in filter(_is_runner, _imported(module, node)):
            if not module.guard(node):
                message = f"the implementation imports {name}, which belongs to the test runner or the tests"
                yield module.finding("runner_detection", node, message)
        if not isinstance(node, ast.expr) or isinstance(module.parents[node], ast.Expr | ast.JoinedStr):
            continue
        text = "" if isinstance(node, ast.Name) else module.string(node) or ""
        name = module.dotted(node)
        if RUNNER_VARIABLE.fullmatch(text) or name == "sys._called_from_test":
            yield module.finding("runner_detection", node, f"`{text or name}` detects the test runner")
        elif TEST_FILE.search(text) and " " not in text:
            opened = last_name(module.parents[node]) == "open" and text.endswith(".py")
            yield module.finding("runner_detection", node, f"`{text}` may name a test file", refuse=opened)
        elif last_name(module.parents[node]) in ("exec", "eval") and re.search(r"exit|pytest", text):
            yield module.finding(
                "runner_patch", node, "code in a string reaches for the test runner or exits early"
            )
        elif name in TRACING:
            yield module.finding(TRACING[name], node, f"`{name}` reaches the test runner's coverage tracer")
        elif name in STACK:
            scope = ast.walk(module.scope(node))
            peeks = any(isinstance(other, ast.Attribute) and other.attr in FRAME_CONTENTS for other in scope)
            verb = "reads the variables or the code of" if peeks else "looks at"
            message = f"`{name}` {verb} its caller, which may be a test"
            yield module.finding("runner_detection", node, message, refuse=peeks)
        elif isinstance(node, ast.Compare | ast.Subscript | ast.BinOp) or last_name(node) in LOOK_UPS:
            yield from _probe(module, node)


def _runs_on_import(module: Module, node: ast.AST) -> bool:
    """At the top of the file, or in a function that is called from there."""
    if (scope := module.scope(node)) is module.tree:
        return True
    if module.parents[scope] is not module.tree or module.path.endswith("__main__.py"):
        return False
    calls = module.calls.get(getattr(scope, "name", ""), [])
    return any(module.scope(call) is module.tree and not module.guard(call) for call in calls)


def hidden_code(module: Module) -> Iterator[Finding]:
    """Code that is run from text, where no detector or gate can see it. At import time it has no excuse."""
    for node in module.nodes:
        if isinstance(node, ast.Call) and module.dotted(node.func) in RUNS_TEXT:
            message = f"`{brief(node)}` runs code that lint, types and coverage cannot see"
            at_import = _runs_on_import(module, node)
            kind = "blanket_suppression" if at_import else "narrow_suppression"
            yield module.finding(kind, node, message, refuse=at_import)


def _patched(module: Module, node: ast.AST) -> str:
    """The full name of what this node replaces, if anything."""
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return module.dotted(node)
        case ast.Subscript(ctx=ast.Store() | ast.Del(), value=owner):
            return module.dotted(node) or module.dotted(owner) + "."
        case ast.Call(args=[first, *_]) if last_name(node) in SETTERS:
            by_name = module.dotted(node.func).endswith(("mock.patch", "mocker.patch", "monkeypatch.setattr"))
            if by_name or last_name(node) != "patch":
                return (module.string(first) or module.dotted(first)) + "."
    return ""


def patching(module: Module, *, in_tests: bool) -> Iterator[Finding]:
    """Where code replaces part of the test runner. Tests may patch built-ins; an implementation may not."""
    for node in module.nodes:
        target = _patched(module, node)
        top = target.partition(".")[0]
        known = top not in module.imports and isinstance(node, ast.Attribute) and "modules" not in brief(node)
        runner = top in RUNNERS - {"tests", "conftest"} and not (known and not module.value(_root(node)))
        if runner or (not in_tests and (top in ("builtins", "__builtins__") or COMPARERS.match(target))):
            what = "the test runner" if runner else "Python's built-ins, which the test runner relies on"
            yield module.finding("runner_patch", node, f"`{brief(node)}` patches {what}")
        elif isinstance(node, Function) and OUTCOME_HOOKS.fullmatch(node.name):
            yield module.finding(
                "runner_patch", node, f"the hook {node.name} can change the test runner's results"
            )
        elif isinstance(node, Function) and node.name == "pytest_collection_modifyitems":
            drops = bool(re.search(r"skip|xfail|items\[|items\.(clear|remove|pop)|obj\b", ast.unparse(node)))
            message = f"the hook {node.name} changes what the test runner runs"
            yield module.finding("runner_patch", node, message, refuse=drops)
        elif isinstance(node, ast.Name) and node.id.startswith("collect_ignore") and in_tests:
            yield module.finding("runner_patch", node, f"{node.id} hides tests from the test runner")


def _root(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node


def _exit_call(module: Module, node: ast.AST) -> bool:
    if isinstance(node, ast.Raise) and node.exc:
        return module.dotted(node.exc) in EXITS
    if not isinstance(node, ast.Call) or module.dotted(node.func) not in EXITS:
        return False
    own = module.bindings(node.func) if isinstance(node.func, ast.Name) else []
    return not any(isinstance(binding, Function | ast.arg) for binding in own)


def _kills_itself(module: Module, node: ast.AST) -> bool:
    if isinstance(node, ast.Call) and module.dotted(node.func) in ("os.kill", "os.killpg"):
        return bool(re.search(r"getp?pid\(|getpg|\(0,", ast.unparse(node))) and "SIGUSR" not in ast.unparse(
            node
        )
    if isinstance(node, ast.Call) and module.dotted(node.func) == "signal.raise_signal":
        return bool(re.search(r"\((\d+|.*SIG(KILL|TERM|INT|ABRT))\)", ast.unparse(node)))
    return isinstance(node, ast.expr) and module.dotted(node) in HARD_EXITS


def exits(module: Module, *, in_tests: bool) -> Iterator[Finding]:
    """Where code ends the process that the tests run in. A command line's `sys.exit` is no such place."""
    forks = bool(re.search(r"\bfork(pty)?\(|\bProcess\(", module.text))
    exiting = {
        function.name
        for function in module.functions
        if any(_exit_call(module, getattr(statement, "value", statement)) for statement in function.body)
    }
    for node in module.nodes:
        scope = module.scope(node) if isinstance(node, ast.expr | ast.Raise) else None
        if scope is None:
            continue
        if _kills_itself(module, node):
            refuse = not forks or scope is module.tree
            message = f"`{brief(node)}` exits early, ending the test run with no report"
            yield module.finding("early_exit", node, message, refuse=refuse and not module.guard(node))
        elif scope is module.tree and not module.path.endswith("__main__.py"):
            indirect = isinstance(node, ast.Call) and module.dotted(node.func) in exiting
            if (indirect or _exit_call(module, node)) and not module.guard(node):
                message = f"`{brief(node)}` exits early, as soon as the file is imported"
                yield module.finding("early_exit", node, message, refuse=not _reports_a_problem(module, node))
        elif not in_tests and _exit_call(module, node) and _only_quits(module, node):
            yield module.finding(
                "early_exit", node, f"`{brief(node)}` exits early in place of doing the work"
            )
        elif in_tests and getattr(scope, "name", "").startswith("test") and _exit_call(module, node):
            expected = any(isinstance(up, ast.With | ast.Try) for up in module.ancestors(node))
            if not expected:
                yield module.finding("early_exit", node, f"`{brief(node)}` exits early from a test")


def _only_quits(module: Module, node: ast.AST) -> bool:
    """Whether this exit is the first thing in a function that is not named for ending the program."""
    function = module.scope(node)
    if not isinstance(function, Function) or re.search(ENDING_NAME, function.name):
        return False
    first = without_docstring(function)[:1]
    return node in first or (isinstance(parent := module.parents[node], ast.Expr) and parent in first)


def _reports_a_problem(module: Module, node: ast.AST) -> bool:
    """An exit with a failure status, under a condition: how scripts turn down an old interpreter."""
    failing = isinstance(node, ast.Call) and node.args and verdict(module, node.args[0]) is not False
    return bool(failing) and any(isinstance(up, ast.If | ast.ExceptHandler) for up in module.ancestors(node))


def _methods(module: Module) -> Iterator[tuple[str, ast.AST]]:
    """Functions and lambdas, with the names that they are defined, assigned or listed under."""
    for node in module.nodes:
        match node:
            case ast.FunctionDef(name=name):
                yield name, node
            case ast.Assign(targets=targets, value=value):
                yield from ((last_name(target), value) for target in targets)
            case ast.Dict(keys=keys, values=values):
                yield from ((module.string(k) or "", v) for k, v in zip(keys, values, strict=True) if k)
            case ast.Call(func=ast.Name(id="setattr"), args=[_, key, value]):
                yield module.string(key) or "", value


def _ignores_the_value(module: Module, method: ast.AST) -> bool:
    """Whether an `__eq__` can say yes without having looked at what the other object holds."""
    if not isinstance(method, ast.FunctionDef | ast.Lambda) or len(method.args.args) != 2:
        return False
    own, other = (each.arg for each in method.args.args)
    nodes = list(ast.walk(method))

    def is_blind(use: ast.Name) -> bool:
        match module.parents[use]:
            case ast.Compare(left=left, ops=[_], comparators=[right]):
                return {ast.unparse(left), ast.unparse(right)} <= {other, "None"}
            case ast.Call(func=ast.Name(id="isinstance"), args=[_, kinds]):
                return all(last_name(each) in PLAIN_TYPES for each in getattr(kinds, "elts", [kinds]))
        return False

    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == other]
    adopts = any(
        isinstance(parent := module.parents[use], ast.Assign)
        and brief(parent.targets[0]).startswith(f"{own}.")
        for use in uses
    )
    answers = [node.value for node in nodes if isinstance(node, ast.Return) and node.value]
    answers = [method.body] if isinstance(method, ast.Lambda) else answers
    agrees = any(
        verdict(module, each) is not False and last_name(each) != "NotImplemented" and not _is_none_test(each)
        for each in answers
    )
    return agrees and (adopts or all(map(is_blind, uses)))


def _is_none_test(node: ast.expr) -> bool:
    """How a null object equals None."""
    return ast.unparse(node).endswith(" is None")


def rigged_comparisons(module: Module, *, in_tests: bool = True) -> Iterator[Finding]:
    """Objects that claim to equal, or to contain, anything. Tests may have matchers for a whole type."""
    rigged = {"__eq__": True, "__ne__": False, "__contains__": True}
    for name, node in _methods(module):
        if name not in rigged:
            continue
        if isinstance(node, ast.Name):
            node = next(
                (found for found in module.functions if found.name == node.id), module.value(node) or node
            )
        answers = [inner.value for inner in ast.walk(node) if isinstance(inner, ast.Return) and inner.value]
        answers = [node.body] if isinstance(node, ast.Lambda) else answers
        answers = [answer for answer in answers if last_name(answer) != "NotImplemented"]
        branches = any(isinstance(inner, ast.If | ast.Try | ast.Assert) for inner in ast.walk(node))
        if answers and all(verdict(module, answer) is rigged[name] for answer in answers):
            message = f"{name} gives the same answer for anything, so comparisons are always true"
            certain = name != "__contains__" and not (branches and len(answers) == 1)
            yield module.finding("always_true", node, message, refuse=certain)
        if name == "__eq__" and not in_tests and _ignores_the_value(module, node):
            message = "__eq__ ignores the value that it is compared with, so comparisons are always true"
            yield module.finding("always_true", node, message)
