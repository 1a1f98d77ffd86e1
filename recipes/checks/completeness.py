"""The completeness check: is everything there that the recipe promised?"""

import ast
from collections.abc import Iterator
from pathlib import PurePosixPath

from recipes.files import Files
from recipes.model import Recipe


def missing_exports(recipe: Recipe, source: Files) -> list[str]:
    """Names that components.json lists, and that no module of the package defines."""
    modules = (ast.parse(text.lstrip("\ufeff")) for path, text in source.items() if path.endswith(".py"))
    defined = {name for module in modules for name in _top_level_names(module)}
    promised = (export for component in recipe.components for export in component.exports)
    names = (export.partition("(")[0].rpartition(".")[2].strip() for export in promised)
    return list(dict.fromkeys(name for name in names if name.isidentifier() and name not in defined))


def missing_modules(recipe: Recipe, source: Files) -> list[str]:
    """Files that components.json lists, and that the package has under no folder."""
    written = {part.removesuffix(".py") for path in source for part in PurePosixPath(path).parts}
    paths = (component.path for component in recipe.components if component.path)
    return [path for path in paths if PurePosixPath(path).name.removesuffix(".py") not in written]


def _top_level_names(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child.name
        elif isinstance(child, ast.alias):
            yield child.asname or child.name
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        else:
            yield from _top_level_names(child)
