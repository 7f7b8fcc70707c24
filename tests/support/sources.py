"""The project's source as syntax trees, and what each file imports. A module is a tuple of names from the root."""

import ast
import functools
from importlib.util import resolve_name

from . import LAYERS, ROOT


@functools.cache
def trees():
    paths = sorted(path for layer in LAYERS for path in (ROOT / layer).rglob("*.py"))
    return {path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_bytes()) for path in paths}


@functools.cache
def nodes(module):
    return list(ast.walk(trees()[module]))


def shown(module):
    return "/".join(module)


def strings(module):
    """With their lines. Docstrings and `examples=` are prose, and are left out."""
    prose = {node.value for node in nodes(module) if isinstance(node, ast.Expr)}
    examples = (node for node in nodes(module) if isinstance(node, ast.keyword) and node.arg == "examples")
    prose |= {part for node in examples for part in ast.walk(node)}
    constants = (node for node in nodes(module) if isinstance(node, ast.Constant) and node not in prose)
    return [(node.value, node.lineno) for node in constants if isinstance(node.value, str)]


@functools.cache
def imports():
    """Wherever they stand: at the top, in a function, under TYPE_CHECKING, or as a name for `import_module`."""
    return {module: {*_stated(module), *_computed(module)} - {None, module} for module in trees()}


def _find(name, importer):
    try:
        top, *parts = resolve_name(name, ".".join(("agentform", *importer[:-1]))).split(".")
    except ImportError:
        return None
    candidates = (tuple(parts), (*parts, "__init__"))
    return next((each for each in candidates if top == "agentform" and each in trees()), None)


def _stated(module):
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (_find(alias.name, module) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            prefix = f"{source}." if node.module else source
            yield from (_find(prefix + alias.name, module) or _find(source, module) for alias in node.names)


def _computed(module):
    """Any string of such a file counts if it names a module, alone or inside a pattern such as `.{name}.kind`."""
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes(module)}
    if "iter_modules" in used:
        yield from (other for other in trees() if other[:-1] == module[:-1])
    if "import_module" in used:
        texts = {text for text, _ in strings(module) if text}
        names = set(texts)
        for node in nodes(module):
            if isinstance(node, ast.JoinedStr) and ast.unparse(node).startswith("f'."):
                names |= {"".join(_filled(part, text) for part in node.values) for text in texts}
        yield from (_find(name, module) for name in names if not name.endswith("."))


def _filled(part, text):
    return part.value if isinstance(part, ast.Constant) else text
