"""The contents of a scaffolded file: its description, as a comment that is valid in its language."""

import re
import textwrap
from pathlib import PurePosixPath

_LINE_COMMENTS = {
    "#": "py pyi pyx rb rake gemspec sh bash zsh fish pl pm r jl ex exs cr nim tcl awk ps1 psm1 coffee yaml "
    "yml toml cfg conf properties env tf tfvars hcl nix cmake mk bzl bazel graphql gql feature gd "
    "dockerfile containerfile makefile gemfile rakefile procfile justfile caddyfile codeowners "
    "gitignore gitattributes dockerignore npmignore prettierignore editorconfig npmrc flake8 coveragerc",
    "//": "js mjs cjs jsx ts mts cts tsx go rs c h cc cpp cxx hh hpp m mm cs fs java kt kts scala groovy "
    "gradle swift dart zig v sv sol proto prisma php scss sass less jsonc json5 adoc jenkinsfile",
    "--": "sql lua hs elm purs ada adb ads vhd vhdl",
    ";": "ini clj cljs cljc edn el lisp scm rkt asm",
    "%": "tex sty erl hrl",
    "!": "f90 f95 f03",
    "'": "vb vbs",
    '"': "vim",
    "REM": "bat cmd",
    "..": "rst",
}
_BLOCK_COMMENTS = {
    ("/*", "*/"): "css",
    ("<!--", "-->"): "html htm xhtml xml xsd xsl svg vue svelte astro md markdown",
    ("{/*", "*/}"): "mdx",
    ("{#", "#}"): "j2 jinja jinja2 twig njk",
    ("{{!--", "--}}"): "hbs",
    ("<%#", "%>"): "erb ejs",
    ("(*", "*)"): "ml mli pas",
}
_LINE = {kind: mark for mark, kinds in _LINE_COMMENTS.items() for kind in kinds.split()}
_BLOCK = {kind: marks for marks, kinds in _BLOCK_COMMENTS.items() for kind in kinds.split()}
# The minimal contents that make a file of this kind parse.
_OPENING = {"php": "<?php\n"}
_BODY = {
    "json": "{}\n",
    "jsonc": "{}\n",
    "json5": "{}\n",
    "xml": "<root/>\n",
    "svg": '<svg xmlns="http://www.w3.org/2000/svg"/>\n',
}
# Text that would end a comment, continue it onto the next line, or be obeyed from inside it.
_ACTIVE = re.compile(
    r"-(?=-)|\*(?=[/)])|[/(](?=\*)|[?%](?=>)|#(?=\})|\{(?=[{%#])|\\(?=u)|coding(?=[:=])|^go(?=:)|^\+(?=build)"
)


# Invisible characters that are part of a word or an emoji: joiners, and the tags of a flag.
_JOINS = re.compile("[\u200c\u200d\U000e0020-\U000e007f]")


def header_for(path: str, description: str, kind: str) -> str | None:
    """What the new file holds, or None if its language has no comment that we know of."""
    file = PurePosixPath(path)
    language = _language(file)
    lines = _comment_lines(f"TODO ({kind}): {description.strip() or file.name}")
    if language in _LINE:
        comment = "".join(f"{_LINE[language]} {line}\n" for line in lines)
    elif language in _BLOCK:
        opening, closing = _BLOCK[language]
        # OCaml reads strings inside comments, so a lone quote would swallow the end.
        safe = [line.replace('"', "'") for line in lines] if opening == "(*" else lines
        comment = "".join(f"{opening} {line} {closing}\n" for line in safe)
    elif language == "txt" or (kind == "doc" and not file.suffix):
        comment = "".join(f"{line}\n" for line in lines)
    else:
        return _BODY.get(language)
    return _OPENING.get(language, "") + comment + _BODY.get(language, "")


def _language(file: PurePosixPath) -> str:
    name = file.name.lower()
    if re.fullmatch(r"cmakelists\.txt|(.*[-_])?(requirements|constraints).*\.(txt|in)|robots\.txt", name):
        return "conf"
    if name == "go.mod":
        return "c"
    # The extension decides; failing that the first part, as in Dockerfile.dev or .env.example.
    last, first = name.rpartition(".")[2], name.lstrip(".").partition(".")[0]
    known = last in _LINE or last in _BLOCK or last in _BODY or last == "txt"
    return first if not known and first in ("dockerfile", "makefile", "env") else last


def _comment_lines(text: str) -> list[str]:
    lines = []
    for paragraph in text.splitlines():
        printable = "".join(each if each.isprintable() or _JOINS.match(each) else " " for each in paragraph)
        lines += textwrap.wrap(printable, 76, break_long_words=False, break_on_hyphens=False)
    return [_ACTIVE.sub(r"\g<0> ", line.strip()).rstrip("\\ ") or "." for line in lines]
