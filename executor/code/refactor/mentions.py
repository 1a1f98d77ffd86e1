"""What is left of the old names after a refactor, for the reviewer to look over."""

import re
from collections.abc import Iterator
from posixpath import basename, splitext

from executor.code.languages import language_of
from executor.code.refactor.draft import OLD_NAME_REMAINS, Draft, line_start
from executor.code.refactor.errors import listing
from executor.code.refactor.syntax import enclosing, has_grammar, kind_of, node_at, parent_of, text_of, words

_TEMPLATES = (".vue", ".svelte", ".astro", ".mdx", ".ipynb", ".jinja", ".j2", ".pyx", ".tmpl")
_SETTINGS = (".toml", ".cfg", ".ini", ".json", ".yaml", ".yml", ".sh", ".html", "Makefile", "Dockerfile")


def remaining_mentions(draft: Draft, names: list[str]) -> Iterator[str]:
    """A note for each name that still stands as a whole word somewhere, and a flag if that may be run."""
    paths = draft.paths() if names else []
    for name in dict.fromkeys(names):
        found = [(path, offset) for path in paths for offset in words(draft.text(path), name)]
        lines = {(path, line_start(draft.text(path), offset)): offset for path, offset in found}
        if lines:
            ordered = sorted(lines, key=lambda line: _rank(draft, line[0], lines[line]))
            places = listing(draft.quote(line[0], lines[line]) for line in ordered)
            yield f"Remaining mentions of {name}, left as they are ({len(lines)}):{places}"
        if any(_may_be_run(draft, path, offset, name) for path, offset in found):
            draft.flags.add(OLD_NAME_REMAINS)


def _may_be_run(draft: Draft, path: str, offset: int, name: str) -> bool:
    """Whether it is in a template, a language that we cannot read, or a path like `module:name`."""
    text = draft.text(path)
    if not has_grammar(path):
        is_code = path.endswith(_TEMPLATES) or language_of(path)
        owner = re.search(rb"(\w+)([.:/])\Z", text[max(0, offset - 200) : offset])
        if owner and owner[2] == b":":  # An entry point in another package's module is none of ours.
            modules = {splitext(part)[0].encode() for each in draft.paths() for part in each.split("/")}
            owner = owner if owner[1] in modules else None
        return bool(is_code or (path.endswith(_SETTINGS) and owner))
    node = node_at(draft.parsed(path), offset)
    if "identifier" in node.type:
        return bool(enclosing(node, "macro_definition"))
    is_path = re.fullmatch(rf"[\"'`]?[\w./:]+[.:/]{re.escape(name)}[\w.:]*[\"'`]?", text_of(node))
    is_judged = language_of(path) == "python" and "/" not in text_of(node)  # Its engine follows dotted names.
    return _rank(draft, path, offset) == 0 and bool(is_path) and not is_judged


def spellings(source: str, target: str) -> list[str]:
    """The ways in which documents and settings may still name a moved file."""
    if "__init__" in source:
        return [source]
    names = [source if basename(source) == basename(target) else basename(source)]
    stem = splitext(source)[0]
    # A module that becomes a package keeps its dotted name.
    if language_of(source) == "python" and "/" in source and not target.startswith(f"{stem}/"):
        names.append(".".join(stem.removeprefix("src/").split("/")[-2:]))
    return names


def _rank(draft: Draft, path: str, offset: int) -> int:
    """Strings first, which may be run. Then comments, other files, and the identifiers already judged."""
    if not has_grammar(path):
        return 2
    node = node_at(draft.parsed(path), offset)
    if "identifier" in node.type:
        return 3
    is_docstring = kind_of(parent_of(node).parent) == "expression_statement"
    return 0 if "string" in node.type and not is_docstring else 1
