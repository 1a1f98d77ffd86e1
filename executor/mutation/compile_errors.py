"""Tells a fault that a compiler refused from one that a test caught."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_REFUSALS = re.compile(
    "|".join(
        (
            # Python points at the source. For an error in running code, it names a function too.
            r'^E?[ \t]*File "[^"\n]+\.py", line \d+\n(?:.*\n){0,3}?E?[ \t]*(?:Syntax|Indentation)Error: ',
            # mypy and pyright, where a check runs them before the tests.
            r"^\S+\.py:\d+(?::\d+)?: error: .*\[[a-z-]+\]$",
            r"^[ \t]*\S+\.py:\d+:\d+ - error: ",
            # tsc, ts-node and ts-jest; Vitest's type checking.
            r"\berror:? TS\d{4,5}: ",
            r"Unable to compile TypeScript",
            r"^[ \t]*TypeCheckError: ",
            # Node points at the source, unlike for JSON.parse. Its TAP reporter puts `# ` in front.
            r"^(?:# )?\S+\.[cm]?[jt]sx?:\d+\n.*\n[#\s]*\^+\s*\n(?:#?\s*\n)?(?:# )?SyntaxError: ",
            r"SyntaxError \[ERR_(?:INVALID|UNSUPPORTED)_TYPESCRIPT_SYNTAX\]",
            r"\b(?:wrapSafe|compileSourceTextModule|moduleStrategy) \(node:internal/",
            r"Exception during run: (?:\S+ )?SyntaxError\b",
            # Babel and Jest; esbuild, Oxc, Rollup and Vite; SWC.
            r"SyntaxError: \S+\.[cm]?[jt]sx?: .*\(\d+:\d+\)",
            r"Jest encountered an unexpected token",
            r"\b(?:Transform|Build) failed with \d+ errors?",
            r"\[PARSE_ERROR\]|RollupError: Parse fail|Failed to parse source for import analysis",
            r"^[ \t]*Caused by:\s+(?:\d+: .*\n\s*+)*(?:\d+: )?Syntax Error$",
            # go test, which also runs vet; go build and go vet; gotestsum.
            r"FAIL(?:\s|\\t)+\S+ \[(?:build|setup) failed\]",
            r'"Action":"build-fail"',
            r"^(?:# \S+.*\n|=== Errors\n)(?:vet: )?\S+\.go:\d+:\d+: ",
            # Cargo and rustc.
            r"^error: could not compile `",
            r"^error: aborting due to ",
        )
    ),
    re.MULTILINE,
)


def did_not_compile(output: str) -> bool:
    """Whether a failed command's output says that a compiler or type checker refused the code.

    Ask only about a command that failed. A fault with this result says nothing about the tests.
    """
    return bool(_REFUSALS.search(_COLOUR.sub("", output).replace("\r\n", "\n")))
