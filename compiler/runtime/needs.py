"""What the bundle needs from this machine beside its servers: the embedding model, skills to serve, and pins."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ...schema.diagnostics import Diagnostic, error
from ...schema.files import encoding_of
from ...schema.loading.loader import ManifestSource
from ...targets.declared import agents_of
from ...targets.runtime.bundling import Bundle
from ...targets.runtime.safety import MODEL_FILES
from ...targets.skill_views import read_folders
from ..kinds.skills.skill import Skill
from ..workspace.workspace import Workspace


def missing_embeddings(source: ManifestSource, bundle: Bundle) -> list[Diagnostic]:
    if bundle.model is None:
        return []
    at = source.locate(
        *(("gateway", "search") if bundle.search == "hybrid" else ("breakers", "stagnation", "detector"))
    )
    problems: list[Diagnostic] = []
    if absent := [name for name in ("onnxruntime", "tokenizers") if find_spec(name) is None]:
        remedy = 'In agentform\'s clone, install it again with its extra: pip install ".[embeddings]"'
        problems.append(error("no-embeddings", f"embeddings need {' and '.join(absent)}", remedy, at))
    if absent := [name for name in MODEL_FILES if not Path(bundle.model, name).is_file()]:
        remedy = "Mend `model`." if source.manifest.model else "Run `agentform models download`."
        problems.append(error("no-embeddings", f"the embedding model has no {absent[0]} in {bundle.model}", remedy, at))
    return problems


def with_skills_and_pins(
    bundle: Bundle, source: ManifestSource, workspace: Workspace, skills: Sequence[Skill]
) -> Bundle:
    if bundle.pins != "off":
        from .pinning import with_pins

        bundle = with_pins(bundle, source, workspace)
    return with_skills(bundle, source, workspace, skills)


def with_skills(bundle: Bundle, source: ManifestSource, workspace: Workspace, skills: Sequence[Skill]) -> Bundle:
    """Agents that have no skill folder get their skills through the gateway."""
    if source.manifest.gateway is None or not skills:
        return bundle
    machine, project = workspace.machine, workspace.places.project
    folderless = {name for name, agent in agents_of(source).items() if not read_folders(agent, machine, project)}
    served = [
        {
            "name": each.name,
            "description": each.description,
            "text": skill_text(each),
            "folder": str(each.folder),
            "agents": agents,
        }
        for each in skills
        if (agents := sorted(each.agents & folderless))
    ]
    return replace(bundle, skills=served)


def skill_text(skill: Skill) -> str:
    data = (skill.folder / next(name for name in skill.tree.files if name.lower() == "skill.md")).read_bytes()
    return data.decode(encoding_of(data), "replace").lstrip("\ufeff")
