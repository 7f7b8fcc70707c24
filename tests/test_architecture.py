"""The rules of docs/architecture.md that a program can check. Each failure lists what breaks its rule."""

import ast
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import pytest

from agentform.targets.agents import AGENTS
from support.sources import imports, nodes, shown, strings, trees

GATEWAY_LEAVES = ("gateway/bundle", "gateway/token_shapes")
"""Plain data that the compiler and the gateway must agree on."""
MAY_IMPORT = {
    "schema": ("gateway/token_shapes",),
    "targets": ("schema", *GATEWAY_LEAVES),
    "compiler": ("targets", "schema", *GATEWAY_LEAVES),
    "gateway": (),
    "api": ("compiler", "gateway", "targets", "schema"),
    "cli": ("api", "compiler", "gateway", "targets", "schema"),
}
QUICK_START = ("cli", "entry")
GENERIC = ("compiler/engine", "compiler/apply")
KIND_WORDS = re.compile(r"(?<![a-z])(servers?|skills?|instructions?|plugins?|mcp)(?![a-z])")
WRITING_CALLS = {"write_text", "write_bytes", "mkdir", "unlink", "rmdir", "rename", "rmtree", "symlink_to", "chmod"}
MOST_ENTRIES = 16
LISTS = ("targets/agents", "cli/commands", "api")


def within(module, *places):
    return f"{shown(module)}/".startswith(tuple(f"{place}/" for place in places))


def edges():
    return sorted((module, other) for module, others in imports().items() for other in others)


def require_none(offenders):
    if offenders := sorted(set(offenders)):
        pytest.fail("\n".join(offenders), pytrace=False)


def circles(graph):
    """Some of them: each that is found loses one import before the search goes on."""
    graph = {node: set(others) for node, others in graph.items()}
    while True:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as problem:
            circle = problem.args[1][::-1]
            graph[circle[0]].remove(circle[1])
            yield circle
        else:
            return


def test_no_files_import_each_other():
    require_none(" -> ".join(map(shown, circle)) for circle in circles(imports()))


def test_no_sibling_folders_import_each_other():
    graph, reasons = defaultdict(set), defaultdict(list)
    for module, other in edges():
        depth = next(index for index, (a, b) in enumerate(zip(module, other, strict=False), 1) if a != b)
        if (module[0], other[0]) != ("schema", "gateway"):
            graph[module[:depth]].add(other[:depth])
            reasons[module[:depth], other[:depth]].append(f"{shown(module)} -> {shown(other)}")
    require_none(
        " -> ".join(map(shown, circle)) + "".join(f"\n    {'; '.join(reasons[step][:3])}" for step in pairwise(circle))
        for circle in circles(graph)
        if sum(node not in trees() for node in circle[1:]) > 1
    )


def test_layers_import_only_those_below_them():
    require_none(
        f"{shown(module)} -> {shown(other)}"
        for module, other in edges()
        if not within(other, module[0], *MAY_IMPORT[module[0]])
    )


def test_only_the_api_joins_compiler_and_gateway():
    require_none(
        f"{shown(module)} -> {shown(other)}"
        for module, other in edges()
        if module[0] == "cli" and module != QUICK_START and other[0] == "gateway"
        if not within(other, *GATEWAY_LEAVES) and any(each[0] == "compiler" for each in imports()[module])
    )


def test_only_the_command_line_parses_and_prints():
    def offends(node):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            return any(name.split(".")[0] in ("typer", "click", "rich", "textual", "argparse") for name in names)
        return isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("print", "input")

    below = (module for module in trees() if module[0] not in ("cli", "gateway"))
    require_none(f"{shown(module)}.py:{node.lineno}" for module in below for node in nodes(module) if offends(node))


def test_below_the_command_line_only_apply_writes():
    writers = {
        f"{shown(module)}.py:{node.lineno}": module
        for module in trees()
        if module[0] in ("schema", "targets", "compiler", "api")
        for node in nodes(module)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in WRITING_CALLS
    }
    assert writers
    # Downloads and scratch files go into our own folders.
    allowed = ("compiler/apply", "compiler/sources/git_cache", "api/models", "api/verifying")
    require_none(place for place, module in writers.items() if not within(module, *allowed))


def test_the_engine_imports_no_kind_and_no_agent():
    particular = ("compiler/kinds", "compiler/runtime", "targets/agents", "targets/servers")
    require_none(
        f"{shown(module)} -> {shown(other)}"
        for module, other in edges()
        if within(module, *GENERIC) and within(other, *particular)
    )


def test_the_engine_names_no_kind():
    def words(module):
        yield from strings(module)
        for node in nodes(module):
            for field in ("id", "attr", "name", "arg"):
                if isinstance(name := getattr(node, field, None), str):
                    yield re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name), node.lineno

    require_none(
        f"{shown(module)}.py:{line}: {text[:80]!r}"
        for module in trees()
        if within(module, *GENERIC)
        for text, line in words(module)
        if KIND_WORDS.search(text.lower())
    )


def test_an_agents_id_is_only_in_its_declaration():
    def is_homonym(text, module):
        """`dsh` is also a format's name, a `cursor` pages a list, and `continue` is in a hook's reply."""
        return text == "dsh" or (text in ("cursor", "continue") and within(module, "gateway", "api/upkeep/registry"))

    require_none(
        f"{shown(module)}.py:{line}: {text}"
        for module in trees()
        if not any(part.startswith("demo") for part in module)
        for text, line in strings(module)
        if text in AGENTS and module != ("targets", "agents", text.replace("-", "_"))
        if not is_homonym(text, module)
    )


def test_a_folder_can_be_taken_in_at_a_glance():
    entries = defaultdict(set)
    for module in trees():
        for depth in range(1, len(module)):
            entries[shown(module[:depth])] |= {module[depth]} - {"__init__", "__main__"}
    require_none(
        f"{folder} has {len(names)} entries"
        for folder, names in entries.items()
        if len(names) > MOST_ENTRIES and folder not in LISTS
    )
