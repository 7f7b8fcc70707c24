"""The manifest that an import starts from or extends, as text that is not on disk yet."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...schema.diagnostics import Refusal
from ...schema.loading.loader import ManifestSource, load_manifest
from ...schema.manifest.model import AgentOptions
from ...schema.values import is_list, is_map, lookup
from ...targets.formats.document import Document
from ...targets.formats.edits import Put
from ...targets.servers.server import Scope
from ...targets.spec.machine import Machine
from ...targets.templates import render
from ..editing.manifest_text import ManifestText
from ..workspace.host import MANIFEST_NAME, find_manifest, real


def manifest_place(given: Path | None, machine: Machine, scope: Scope | None) -> Path:
    """A project's manifest lies at the project's top, so none is looked for elsewhere."""
    if given is not None:
        given = Path(os.path.expanduser(given))
        return real(given / MANIFEST_NAME if given.is_dir() or not (given.suffix or given.exists()) else given)
    here = Path.cwd()
    if scope != "project":
        with suppress(Refusal):
            return find_manifest(None, machine)
    return real(here / MANIFEST_NAME)


def new_manifest(path: Path, scope: Scope, agents: Sequence[str]) -> ManifestText:
    name = " ".join(path.parent.name.split()) or "agentform"
    text = render("imported.yaml.j2", name=name, scope=scope, agents=agents)
    return ManifestText(path, b"", "UTF-8", Document.parse(text.encode(), "yaml"), has_bom=False)


def load_draft(text: ManifestText, *, local: bool = True) -> ManifestSource:
    return load_manifest(text.path, content=text.encode(), local=local)


def with_agents(text: ManifestText, source: ManifestSource, agents: Sequence[str]) -> ManifestText:
    """Servers that were for every agent are first tied to the agents that have them now."""
    if not agents:
        return text
    written, listed = text.document.value, list(source.manifest.agents)
    shared = [layer.data for layer in source.layers if layer.role != "local"]
    text = text.edit(
        [
            Put(("servers", name, "agents"), listed)
            for name, server in source.manifest.servers.items()
            if server.agents is None and any(is_map(lookup(data, ("servers", name))) for data in shared)
        ]
    )
    for agent in agents:
        if is_list(written.get("agents")):
            text = text.append_item("agents", agent)
        else:
            text = text.edit([Put(("agents", agent), {})])
    return text


def varied(source: ManifestSource, **sections: object) -> ManifestSource:
    return replace(source, manifest=source.manifest.model_copy(update=sections))


def bare(source: ManifestSource, agents: Sequence[str], **sections: object) -> ManifestSource:
    """For these agents, without all that would move a server behind the runtime or add to the agents' files."""
    options = {each: source.manifest.agents.get(each) or AgentOptions.model_validate({}) for each in agents}
    nothing: dict[str, object] = {"servers": {}, "policies": []}
    nothing |= dict.fromkeys(("gateway", "guards", "breakers", "instructions"))
    return replace(varied(source, agents=options, **(nothing | sections)), diagnostics=())
