"""Adding what others publish, accepting its findings, and clearing out the copies that are no longer used."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...compiler.apply.session import writing
from ...compiler.commands.editing.checks import check_edit
from ...compiler.commands.pipeline import open_context
from ...compiler.commands.skills.installing import Chooser, Installation, install
from ...compiler.engine.bookkeeping import plan_bookkeeping, with_edit
from ...compiler.engine.plan import Plan
from ...compiler.kinds.servers.editing import servers
from ...compiler.sources.git_cache import remove_commit
from ...compiler.sources.store import unused_commits
from ...compiler.workspace.host import Options, data_folder, find_manifest, real, this_machine
from ...compiler.workspace.workspace import open_history, open_manifest
from ...schema.diagnostics import Refusal, error, suggestion
from ...schema.loading.loader import load_manifest
from ...schema.stored.lock import LOCK_NAME, Accepted
from ..editing import Editor, Settings
from ..health import Progress
from ..writing import Listener, carry_out
from .audit import Finding
from .published import Asker, Translation
from .registry import Entry, Registry


def search(options: Options, words: Sequence[str]) -> tuple[list[Entry], list[str]]:
    """It needs no manifest, but goes by the `registry` of one."""
    try:
        path = find_manifest(options.manifest, this_machine(options.home))
    except Refusal:
        path = None
    with Registry(path and load_manifest(path).manifest.registry) as registry:
        return registry.search([word for given in words for word in given.split()])


def published(
    editor: Editor, given: str, name: str, via: str | None, inputs: Mapping[str, str | None], ask: Asker
) -> Translation:
    entry_name, _, version = given.partition("@")
    with Registry(editor.source.manifest.registry) as registry:
        return Translation(registry.entry(entry_name, version or "latest"), name, via, inputs, ask)


def require_tools(editor: Editor, added: Mapping[str, Settings], progress: Progress) -> None:
    """Starts servers that are not in the manifest yet."""
    from .upgrade import list_tools

    text, _ = servers.add_servers(editor.text, dict(added))
    check_edit(editor.source, text, editor.machine)
    for name, tools in list_tools(
        replace(open_context(editor.options), source=text.load()), [*added], progress
    ).items():
        if isinstance(tools, str):
            remedy = "Correct the command, or leave --check out to add it all the same."
            raise Refusal(error("server-failed", f"{name} was not added, as its tools are not known: {tools}", remedy))


def install_skills(
    options: Options, listener: Listener, given: str, ref: str | None, agents: Sequence[str], choose: Chooser
) -> Installation:
    done = install(options, given, ref, agents, choose)
    text = done.text

    def plan() -> Plan:
        _, workspace = open_manifest(options)
        lock = workspace.lock_section
        planned = plan_bookkeeping(workspace, "skill install", lock.replacing(pins=done.pins | lock.pins))
        return with_edit(planned, text.path, text.original, text.encode())

    if done.added:
        carry_out(options, listener, plan)
    return done


def prune(options: Options, listener: Listener, *, dry_run: bool) -> dict[str, int]:
    """The size of each commit that goes."""

    def plan() -> Plan:
        return plan_bookkeeping(workspace := open_history(options), "prune", workspace.lock_section)

    with writing(options, plan, listener.recovered) as planned:
        workspace = planned.workspace
        store, state = real(data_folder(workspace.machine) / "git"), workspace.store.root
        manifests = [workspace.manifest_path, *(workspace.places.path(r.manifest) for r in workspace.records.values())]
        users: list[Path] = [path for each in manifests for path in (each, each.with_name(LOCK_NAME))]
        users += [
            path for glob in ("manifests/*/state.json", "manifests/*/generations/*/*.json") for path in state.glob(glob)
        ]
        unused = unused_commits(store, users)
        for commit in () if dry_run else unused:
            remove_commit(store, commit)
        return unused


def accept(options: Options, listener: Listener, found: Sequence[Finding], names: Sequence[str]) -> list[Finding]:
    labels = {each: (each.resource, each.resource.partition("/")[2], each.key) for each in found}
    known = {label for each in labels.values() for label in each}
    if unknown := next((name for name in names if name not in known), None):
        raise Refusal(error("no-finding", f"`{unknown}` has no finding", suggestion(unknown, known)))
    chosen = [each for each in found if not set(names).isdisjoint(labels[each])]

    def plan() -> Plan:
        _, workspace = open_manifest(options)
        rows = {**workspace.lock_section.accepted, **{each.key: Accepted(digest=each.digest) for each in chosen}}
        return plan_bookkeeping(workspace, "audit --accept", workspace.lock_section.replacing(accepted=rows))

    carry_out(options, listener, plan)
    return [replace(each, accepted=each.accepted or each in chosen) for each in found]
