# STUB: the whole file.
# ruff: noqa: ANN001, ANN201
from types import SimpleNamespace

from ..kinds.kind import Context
from .pipeline import gather


def gather_content(source, workspace, profile, *, gate=False):
    context = gather(Context(source, workspace, profile, workspace.machine, gate=gate))
    diagnostics = [each for part in context.gathered.values() for each in part.diagnostics]
    return SimpleNamespace(servers=context.given("servers"), diagnostics=diagnostics)
