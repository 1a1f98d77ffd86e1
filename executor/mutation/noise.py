"""Code that no test should pin. A fault there would go unnoticed, and a reviewer would not care."""

import re

from tree_sitter import Node

from executor.cheats.changes import TEST_PATH
from executor.code.refactor.syntax import field, kind_of, parts_of
from executor.mutation.languages import ARGUMENTS, CALLS, FUNCTIONS, IFS, LITERALS, NUMBERS, TERNARIES, words
from executor.mutation.nodes import binding, callee, is_go_error, last_name, name_words, statements, text

_OTHER_FILES = re.compile(
    r"(^|/)(node_modules|vendor|third_party|testdata|__mocks__|__fixtures__|benches)/"
    r"|^(docs?|examples?|benchmarks?|dist)/|(^|/)migrations/\d[^/]*$"
    r"|(^|/)(setup\.py|noxfile\.py|conftest\.py|_version\.py|build\.rs|tests?\.rs|\.[^/]+)$"
    r"|\.(d|min|config|stories|bench|test-d)\.[cm]?[jt]sx?$|_pb2(_grpc)?\.py$|\.pb\.go$"
)
_GENERATED = re.compile(rb"@generated\b|generated.{0,200}do not edit", re.IGNORECASE | re.DOTALL)
_TYPES_AND_IMPORTS = words(
    "ERROR comment decorator attribute_item inner_attribute_item macro_definition macro_invocation "
    "assert_statement import_statement import_from_statement future_import_statement import_declaration "
    "use_declaration type type_annotation type_arguments type_parameters type_parameter type_alias_statement "
    "type_alias_declaration interface_declaration ambient_declaration literal_type type_declaration "
    "array_type type_item struct_item enum_item enum_declaration function_signature case_pattern"
)
_LOGGING = re.compile(
    r"(^|\.)_*(\w*[lL]ogger|LOGGER|[sk]?log|LOG|Log|logging|logrus|console|warnings|tracing|metrics|statsd|span"
    r"|getLogger|deprecate)(\(\))?\.[\w.()]+$"
    r"|(^|\.)_*(debug|info|warn|warning|exception|critical|trace|deprecate|emitWarning|(Debug|Info|Warn|Log)f?)$"
    r"|^(print|pprint|e?println|eprint|dbg|error|fmt\.Print\w*|traceback\.print\w+)$"
    r"|(^|\.)_*(log|warn)(_[a-z]|[A-Z])\w*$|(^|\.)stderr\.write$"
)
_MATHEMATICS = re.compile(r"(^|\.)(c?math|Math|np|numpy|torch)\.")
#: Calls about types, imports, assertions, capacity and waiting.
_INERT_CALLS = re.compile(
    r"(^|\.)(TypeVar|ParamSpec|NewType|TypedDict|NamedTuple|namedtuple|require|import|import_module|Symbol(\.for)?"
    r"|getLogger|assert\w*|invariant|captureStackTrace|with_capacity\w*|reserve(_exact)?|shrink_to_fit|Grow"
    r"|make|New(Reader|Writer)Size|[sS]leep|settimeout|lru_cache|_|\w*gettext\w*)$"
)
#: Calls whose arguments are an error's message.
_FAILURES = re.compile(
    r"(Error|Exception|Warning|Errorf|Fatalf?)$|^(errors\.\w+|panic)$|\.(expect|(with_)?context|error|fail)$"
)
_MESSAGE_NAMES = re.compile(
    r"\b(msg|message|help|description|desc|hint|usage|doc|epilog|metavar|placeholder|tooltip|verbose name"
    r"|help text|stacklevel|logger|log level|display name)s?$"
)
_TUNING_NAMES = re.compile(
    r"\b(timeout|delay|interval|backoff|jitter|sleep|ttl|cap|capacity|maxsize|workers|concurrency|epsilon|eps"
    r"|tolerance|port|version|indent|(buf|buffer|chunk|block|batch|cache|pool) ?(size|len))\b"
)
_AMOUNT = re.compile(r"""(?:[\d\s.*/<+_()"']|time\.[A-Z]\w+)++""")
#: Conditions about how and where the program runs, of which a test run sees one side only.
_ENVIRONMENT = re.compile(
    r"TYPE_CHECKING|__name__\s*==|==\s*__name__|require\.main|import\.meta\.(main|vitest|hot)|NODE_ENV|__DEV__"
    r"|sys\.(version_info|platform)|os\.name\b|process\.platform|runtime\.GOOS|cfg!|captureStackTrace"
)
_EXPORT = re.compile(r"(module\.)?exports\b")
_TEST_ATTRIBUTE = re.compile(r"#!?\[(cfg\((all\(|any\()?test\b|(\w+::)*(rs)?test\b|bench\b|.*mutants::skip)")
_FOR_DEBUGGING = words("__repr__ __hash__ __del__ __rich_repr__ GoString size_hint")
_OPT_OUT = re.compile(r"pragma: no (mutate|cover)")
_OPT_OUT_NEXT = re.compile(r"Stryker disable next-line|(istanbul|c8|v8) ignore (next|if)")


def is_exempt_path(path: str) -> bool:
    """Whether a file is a test, an example, configuration or someone else's code."""
    return bool(TEST_PATH.search(path) or _OTHER_FILES.search(path))


def is_generated(source: bytes) -> bool:
    """Whether the file's head says that a program wrote it."""
    return bool(_GENERATED.search(source[:1000]))


def opts_out(line: str, previous: str) -> bool:
    """Whether a comment asks mutation or coverage tools to leave this line alone."""
    return bool(_OPT_OUT.search(line) or _OPT_OUT_NEXT.search(previous))


def is_noise(node: Node) -> bool:
    """Whether nothing in this node should get a fault."""
    kind = node.type
    if kind in _TYPES_AND_IMPORTS or (node.parent and field(node.parent, "superclasses") == node):
        return True
    if kind in LITERALS and _accompanies_failure(node):
        return True
    if kind in CALLS:
        return is_logging(node) or bool(_INERT_CALLS.search(callee(node)))
    if kind in ARGUMENTS:
        return bool(_FAILURES.search(callee(node.parent)))
    if kind in ("expression_statement", "defer_statement"):
        return _only_logs(node)
    if kind in IFS or kind in TERNARIES:
        return _is_idle_branch(node)
    if kind in ("function_item", "mod_item", "impl_item", "source_file") and _is_rust_test(node):
        return True
    if kind in FUNCTIONS:
        return text(field(node, "name")) in _FOR_DEBUGGING
    if kind == "impl_item":
        return text(field(node, "trait")).endswith(("Debug", "Hash"))
    if kind == "jsx_attribute":
        return text(node).startswith(("className=", "style=", "key=", "data-test"))
    if kind == "array_expression":  # Rust's `[0; 4096]` is a buffer.
        return field(node, "length") is not None
    return _is_idle_binding(node)


def is_logging(call: Node) -> bool:
    """Whether a call logs, warns or prints."""
    name = callee(call)
    # `log(x)` is a logarithm if its value is used.
    if last_name(name) == "log" and kind_of(call.parent) == "expression_statement":
        return True
    return bool(_LOGGING.search(name)) and not _MATHEMATICS.search(name)


def _only_logs(block: Node | None) -> bool:
    found = statements(block)
    return bool(found) and all(
        (each.type in CALLS and is_logging(each)) or (each.type in IFS and _is_idle_branch(each))
        for each in found
    )


def _is_idle_branch(node: Node) -> bool:
    condition = parts_of(node)[1] if node.type == "conditional_expression" else field(node, "condition")
    if _ENVIRONMENT.search(text(condition)):
        return True
    branches = [field(node, "consequence"), *node.children_by_field_name("alternative")]
    return node.type in IFS and all(map(_only_logs, branches))


def _accompanies_failure(value: Node) -> bool:
    """Whether this is the `0` of Go's `return 0, err`, which no caller may use."""
    results = value.parent
    if results is None or results.type != "expression_list" or kind_of(results.parent) != "return_statement":
        return False
    last = parts_of(results)[-1]
    return last != value and (text(last) == "false" or is_go_error(last))


def _is_rust_test(node: Node) -> bool:
    attributes = [
        part for part in parts_of(field(node, "body") or node) if part.type == "inner_attribute_item"
    ]
    while (previous := node.prev_named_sibling) and (previous.is_extra or previous.type == "attribute_item"):
        attributes.append(node := previous)
    return any(_TEST_ATTRIBUTE.match("".join(text(each).split())) for each in attributes)


def _is_idle_binding(node: Node) -> bool:
    name, value = binding(node)
    if value is None or value.type in FUNCTIONS:
        return False
    if re.fullmatch(r"_|__\w+__|TYPE_CHECKING", name) or "TypeAlias" in text(field(node, "type")):
        return True
    if _EXPORT.match(name) and value.type in ("identifier", "object"):
        return True
    if re.search(r"\biota\b|^(await )?(require|import)\(", text(value)) or _MESSAGE_NAMES.search(
        name_words(name)
    ):
        return True
    return bool(_TUNING_NAMES.search(name_words(name))) and _is_fixed_amount(value)


def _is_fixed_amount(value: Node) -> bool:
    """Whether this is like `30`, `64 * 1024`, `5 * time.Second` or `timedelta(seconds=5)`."""
    if value.type in CALLS:
        return bool(re.search(r"timedelta|Duration", callee(value)))
    return value.type in NUMBERS or bool(_AMOUNT.fullmatch(text(value)))
