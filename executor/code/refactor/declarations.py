"""What a JavaScript, TypeScript, Go or Rust file declares, and which new names those languages allow."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from executor.code.refactor import symbols
from executor.code.refactor.draft import Draft
from executor.code.refactor.errors import (
    AmbiguousSymbolError,
    InvalidNameError,
    NameCollisionError,
    SymbolNotFoundError,
    listing,
)
from executor.code.refactor.syntax import (
    ancestors,
    descendants,
    enclosing,
    field,
    has_grammar,
    identifiers,
    kind_of,
    parent_of,
    text_of,
)

_NAMES = (
    "identifier",
    "type_identifier",
    "field_identifier",
    "property_identifier",
    "private_property_identifier",
)
_DECLARES = re.compile(
    r".*_(declaration|definition|signature|item|spec)|variable_declarator|type_alias|method_elem|enum_variant"
    r"|enum_assignment|internal_module|class"
)
_SCRIPT_KEYWORDS = """
    await break case catch class const continue debugger default delete do else enum export extends false
    finally for function if implements import in instanceof interface let new null package private
    protected public return static super switch this throw true try typeof var void while with yield
"""
_KEYWORDS = {
    "javascript": _SCRIPT_KEYWORDS,
    "typescript": _SCRIPT_KEYWORDS,
    "go": """
        _ break case chan const continue default defer else fallthrough for func go goto if import
        interface map package range return select struct switch type var
    """,
    "rust": """
        _ Self abstract as async await become box break const continue crate do dyn else enum extern false
        final fn for if impl in let loop macro match mod move mut override priv pub ref return self static
        struct super trait true try type typeof unsafe unsized use virtual where while yield
    """,
}


def declared(root: Node) -> Iterator[Node]:
    """The identifiers that declare something."""
    for node in descendants(root, *_NAMES):
        parent = parent_of(node)
        if _DECLARES.fullmatch(parent.type):
            if node in parent.children_by_field_name("name") or node == field(parent, "property"):
                yield node
        elif parent.type == "enum_body" or (parent.type == "pair" and node == field(parent, "key")):
            yield node
        elif parent.type == "member_expression" and field(parent.parent, "left") == parent:
            # `exports.name = ...`, `this.name = ...` and `Class.prototype.name = ...`
            owner = text_of(field(parent, "object"))
            if node == field(parent, "property") and owner.endswith(("exports", "this", ".prototype")):
                yield node


def qualified(node: Node) -> str:
    """`Type.name` for a declared identifier, through classes, `impl` blocks, receivers and functions."""
    names = [text_of(node)]
    owner = parent_of(node)
    if owner.type == "member_expression":
        target = text_of(field(owner, "object"))
        if target != "this":
            return ".".join([*target.split(".")[:-1], *names]).removeprefix("module.")
        owner = enclosing(owner, "class_body") or owner
    for outer in [owner, *ancestors(owner)]:
        if outer != owner and _DECLARES.fullmatch(outer.type) and field(outer, "name"):
            names.append(text_of(field(outer, "name")))
        holder = field(outer, "type") if outer.type == "impl_item" else field(outer, "receiver")
        if holder:
            names.append(next(map(text_of, descendants(holder, "type_identifier")), text_of(holder)))
    return ".".join(reversed(names))


def find_symbol(draft: Draft, path: str, symbol: str, new: str) -> list[Node]:
    """The declarations of a plan's `symbol`: several for overloads. Refuses a `new` declared beside them."""
    groups: dict[tuple[str, int], list[Node]] = {}
    for node in declared(draft.parsed(path)):
        # Two `impl` blocks or two inner blocks may each declare the same name; a class's body cannot.
        block = enclosing(node, "impl_item", "statement_block", "block")
        is_member = kind_of(node.parent) == "member_expression"
        groups.setdefault((qualified(node), block.start_byte if block and not is_member else -1), []).append(
            node
        )
    lines = {key: (key[0], nodes[0].start_point.row + 1) for key, nodes in groups.items()}
    local = {key for key, nodes in groups.items() if enclosing(nodes[0], "statement_block", "block")}
    name, block_start = symbols.choose(symbol, path, lines, local)
    if rival := lines.get((".".join([*name.split(".")[:-1], new]), block_start)):
        raise NameCollisionError(
            f"Renaming {name} to {new} would collide with {rival[0]} ({path}:{rival[1]})."
        )
    return groups[name, block_start]


def defining_file(draft: Draft, symbol: str) -> str:
    """The one file that defines `symbol` outside a function, for an operation that names none."""
    name = symbol.rpartition(".")[2]
    found = {
        path: node
        for path in filter(has_grammar, draft.paths())
        for node in (
            identifiers(draft.parsed(path), draft.text(path), name)
            if name.encode() in draft.text(path)
            else ()
        )
        if f".{_defined_as(path, node)}".endswith(f".{symbol}")
    }
    real = [path for path in found if not path.endswith((".pyi", ".d.ts"))] or list(found)
    if len(real) == 1:
        return real[0]
    if not real:
        raise SymbolNotFoundError(f"No file defines {symbol}. Check the name, or give its file as `from`.")
    places = listing(draft.quote(path, found[path].start_byte) for path in real)
    raise AmbiguousSymbolError(
        f"Several files define {symbol}. Give the one that you mean as `from`:{places}"
    )


def _defined_as(path: str, node: Node) -> str:
    if path.endswith((".py", ".pyi")):
        is_target = kind_of(node.parent) == "assignment" and field(node.parent, "left") == node
        declares = is_target or kind_of(node.parent) in ("function_definition", "class_definition")
        is_local = enclosing(parent_of(node), "function_definition")
    else:
        declares = node in declared(parent_of(node)) and kind_of(node.parent) != "pair"
        is_local = enclosing(node, "statement_block", "block")
    return qualified(node) if declares and not is_local else ""


def is_name(language: str, name: str) -> bool:
    """Whether a variable, function or package may be called `name`."""
    plain = name.replace("$", "_") if language in ("javascript", "typescript") else name
    return plain.isidentifier() and name not in _KEYWORDS[language].split()


def check_name(language: str, declaration: Node, new: str) -> None:
    """Refuse what cannot name this declaration. A property may be called by a keyword."""
    if declaration.type == "private_property_identifier":
        valid = new.startswith("#") and is_name(language, f"_{new[1:]}")
    elif declaration.type == "property_identifier":
        valid = new.replace("$", "_").isidentifier() and new != "constructor"
    else:
        valid = is_name(language, new)
    if not valid:
        raise InvalidNameError(f"{new!r} is not a valid name here in {language}.")
