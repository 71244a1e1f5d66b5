"""The rules of docs/architecture.md that the import linter does not check."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import outlive

PACKAGE = Path(outlive.__file__).parent
TREES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def test_no_import_cycle_even_inside_functions():
    def imported(tree):
        nodes = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        return {name for n in nodes for name in (n.module, *(f"{n.module}.{a.name}" for a in n.names))}

    graph = {module: imported(tree) & TREES.keys() for module, tree in TREES.items()}
    assert set(TopologicalSorter(graph).static_order()) == TREES.keys()


def test_a_class_name_has_one_meaning():
    classes = (node for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []
