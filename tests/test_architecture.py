import ast

from support import ROOT

MAY_IMPORT = {
    "schema": set(),
    "targets": {"schema"},
    "compiler": {"targets", "schema"},
    "gateway": set(),
    "api": {"compiler", "schema"},
    "cli": {"compiler", "gateway", "targets", "schema"},
}
WRITING_CALLS = {"write_text", "write_bytes", "mkdir", "unlink", "rmdir", "rename", "rmtree", "symlink_to", "chmod"}


def modules(layer):
    return [(path, ast.parse(path.read_text(encoding="utf-8"))) for path in sorted((ROOT / layer).rglob("*.py"))]


def imported(path, tree):
    """The project's modules that a file imports, as tuples of names."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            yield (*package[: len(package) - node.level + 1], *(node.module or "").split("."))
        elif isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("agentform"), f"{path}: use a relative import"


def test_imports_run_one_way():
    wrong = [
        (path.relative_to(ROOT), name)
        for layer, allowed in MAY_IMPORT.items()
        for path, tree in modules(layer)
        for name in imported(path, tree)
        if name[0] not in {layer, *allowed} and (layer, name) != ("targets", ("gateway", "bundle"))
    ]
    assert wrong == []


def test_below_the_command_line_only_apply_writes():
    writers = {
        path.relative_to(ROOT).parts[:2]
        for layer in ("schema", "targets", "compiler", "api")
        for path, tree in modules(layer)
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in WRITING_CALLS
    }
    assert writers == {("compiler", "apply")}
