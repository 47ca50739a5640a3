"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}
# Lowest first. A layer imports only itself and those before it; the top-level modules are all "tokenizer".
LAYERS = [
    {"spec", "errors"},
    {"engine"},
    {"formats"},
    {"tokenizer"},
    {"data", "training", "inspection"},
    {"cli", "__main__"},
]
# Public methods that hand their work to a higher layer when they are called.
UPWARD = {("tokmill.tokenizer", "tokmill.training"), ("tokmill.result", "tokmill.inspection.page")}


def imports(node, in_functions):
    """The modules that a node imports when it runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in MODULES)
    elif isinstance(node, ast.ImportFrom):
        package = node.module.removeprefix("cython.cimports.")
        for alias in node.names:
            yield from [name for name in (f"{package}.{alias.name}", package) if name in MODULES][:1]
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    elif in_functions or not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from imports(child, in_functions)


def graph(in_functions):
    trees = {name: ast.parse(path.read_bytes()) for name, path in MODULES.items()}
    return {name: set(imports(tree, in_functions)) - {name} for name, tree in trees.items()}


def layer(module):
    part = module.partition(".")[2].partition(".")[0]
    ranks = {name: rank for rank, names in enumerate(LAYERS) for name in names}
    return ranks.get(part, ranks["tokenizer"])


def test_imports_run_down_the_layers():
    edges = {(name, other) for name, others in graph(in_functions=True).items() for other in others}
    assert {(name, other) for name, other in edges if layer(other) > layer(name)} == UPWARD


def test_modules_import_in_some_order():
    assert set(TopologicalSorter(graph(in_functions=False)).static_order()) == set(MODULES)
