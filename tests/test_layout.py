"""No modules import each other, directly or in a longer circle. `lint-imports` checks the layers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imported_by(path):
    """Imports inside functions and under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (full if (full := f"{node.module}.{one.name}") in MODULES else node.module for one in node.names)


def test_imports_form_no_circle():
    graph = {name: MODULES.keys() & imported_by(path) for name, path in MODULES.items()}
    assert {"berm.errors", "berm.io.saved.fits"} <= graph["berm.fit"]
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)  # which raises, naming any circle
