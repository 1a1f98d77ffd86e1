"""Which language a file is written in."""

import posixpath

SUFFIXES = {
    "python": (".py", ".pyi"),
    "javascript": (".js", ".jsx", ".mjs", ".cjs"),
    "typescript": (".ts", ".tsx", ".mts", ".cts"),
    "go": (".go",),
    "rust": (".rs",),
    # No engine knows these. Naming them keeps their files from being moved as if nothing imported them.
    "c": (".c", ".h"),
    "cpp": (".cc", ".cpp", ".cxx", ".hpp"),
    "csharp": (".cs",),
    "dart": (".dart",),
    "elixir": (".ex", ".exs"),
    "haskell": (".hs",),
    "java": (".java",),
    "kotlin": (".kt", ".kts"),
    "lua": (".lua",),
    "perl": (".pl", ".pm"),
    "php": (".php",),
    "ruby": (".rb",),
    "scala": (".scala",),
    "swift": (".swift",),
    "zig": (".zig",),
}
SCRIPTS = SUFFIXES["javascript"] + SUFFIXES["typescript"]


def language_of(path: str) -> str | None:
    """The file's programming language; None for documents, data and the like."""
    suffix = posixpath.splitext(path)[1]
    return next((language for language, suffixes in SUFFIXES.items() if suffix in suffixes), None)


def related_suffixes(path: str) -> tuple[str, ...]:
    """The endings of the files that can refer to names in this one."""
    if path.endswith(SCRIPTS):
        return SCRIPTS
    return SUFFIXES.get(language_of(path) or "", (posixpath.splitext(path)[1],))
