"""Moving pins, once what that changes for the model has been worked out."""

import difflib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...compiler.commands.declared import declared_in
from ...compiler.commands.editing.checks import check_edit
from ...compiler.commands.pipeline import open_context
from ...compiler.editing.manifest_text import ManifestText
from ...compiler.editing.splices import Place
from ...compiler.engine.bookkeeping import plan_bookkeeping, with_edit
from ...compiler.engine.plan import Plan
from ...compiler.kinds.kind import Context
from ...compiler.runtime.pinning import ToolChange, pin_tools, tool_changes
from ...compiler.workspace.host import Options
from ...compiler.workspace.workspace import open_manifest
from ...gateway.catalog.pins import Pins
from ...schema.diagnostics import Diagnostic, Refusal, error, refuse_on_errors, suggestion, warning
from ...schema.frozen import frozen
from ...schema.manifest.problems import Keys
from ...schema.secrets import mask_text
from ...schema.stored.lock import Pin, PinnedTools
from ..context.tokens import best_tokenizer
from ..health import Progress, start_servers
from ..writing import Listener, carry_out
from .audit import Finding, findings, gathered, with_lock
from .materials import MOST_BYTES, Material, materials, text_of
from .outdated import Standing, standings
from .published import Translation, forms, pinned_word
from .registry import Entry, Registry


@frozen
class FileChange:
    path: str
    change: str
    diff: Sequence[str]


@dataclass
class Move:
    standing: Standing
    texts: dict[Place, str] = field(default_factory=dict[Place, str])
    """What it rewrites in the manifest."""
    pins: dict[str, Pin] = field(default_factory=dict[str, Pin])
    offered: PinnedTools | None = None
    tools: Sequence[ToolChange] = ()
    tokens: tuple[int | None, int] | None = None
    """Before and after. None before, if the old version no longer starts."""
    files: Sequence[FileChange] = ()
    findings: Sequence[Finding] = ()


class Upgrade:
    def __init__(self, options: Options, names: Sequence[str]) -> None:
        self._options, self._context = options, open_context(options)
        refuse_on_errors(self._context.source.diagnostics)
        self._text, self._lock = ManifestText.of(self._context.source), self._context.workspace.lock_section
        self._old: dict[str, Material] | None = None
        self.diagnostics: list[Diagnostic] = []
        self.moves: list[Move] = []
        chosen = self._chosen(names)
        for each in standings(self._context, lambda resource: not names or resource in chosen):
            if each.state == "failed":
                self._fail(each, str(each.problem), "The other pins can still move.")
            elif each.state == "behind" or (each.state == "unpinned" and each.package and names):
                self._attempt(each, lambda each=each: self.moves.append(Move(each, self._rewrites(each))))

    @property
    def servers(self) -> list[str]:
        """Those that `examine` will start."""
        return list(dict.fromkeys(_server(move) for move in self.moves if move.standing.kind != "git"))

    def examine(self, progress: Progress) -> None:
        """A pin whose change cannot be shown stays where it is."""
        if self.servers:
            self._compare_tools(progress)
        for move in [move for move in self.moves if move.standing.kind == "git"]:
            self._attempt(move.standing, lambda move=move: self._compare_files(move))

    def write(self, listener: Listener) -> None:
        text = self._edited(self.moves)

        def plan() -> Plan:
            _, workspace = open_manifest(self._options)
            lock, gone = workspace.lock_section, {move.standing.resource for move in self.moves}
            pins = {key: pin for key, pin in lock.pins.items() if key not in gone}
            pins |= {key: pin for move in self.moves for key, pin in move.pins.items()}
            tools = {
                _server(move): move.offered for move in self.moves if move.offered and _server(move) in lock.servers
            }
            planned = plan_bookkeeping(workspace, "upgrade", lock.replacing(pins=pins, servers=lock.servers | tools))
            return with_edit(planned, text.path, text.original, text.encode())

        carry_out(self._options, listener, plan)

    def _chosen(self, names: Sequence[str]) -> set[str]:
        known = {f"servers/{name}": {f"servers/{name}"} for name in self._context.source.manifest.servers}
        if any(name not in known and f"servers/{name}" not in known for name in names):
            known |= {each.resource: set(each.pins) for each in self._materials().values() if each.pins}
        labelled = [(label, held) for key, held in known.items() for label in (key, key.partition("/")[2])]
        labelled += [(label, {pin}) for pin in self._lock.pins for label in (pin, pin.partition("#")[0])]
        labels = {label for label, _ in labelled}
        if unknown := next((name for name in names if name not in labels), None):
            raise Refusal(error("unknown-resource", f"`{unknown}` has no pin", suggestion(unknown, labels)))
        return {resource for label, held in labelled if label in names for resource in held}

    def _materials(self) -> dict[str, Material]:
        if self._old is None:
            self._old = {each.resource: each for each in materials(gathered(self._context))}
        return self._old

    def _rewrites(self, standing: Standing) -> dict[Place, str]:
        latest, server = standing.latest or "", standing.resource.partition("/")[2]
        texts: dict[Keys, str] = {(*keys, "ref"): latest for keys in standing.refs}
        if package := standing.package:
            word = self._context.source.manifest.servers[server].args[package.place]
            name = rf"(?:--\w+=)?{re.escape(package.name)}(?:\[.*\])?"
            mark = "@" if package.runner == "npx" or "@" in word else "=="
            texts["servers", server, "args", package.place] = re.sub(f"^({name}).*", rf"\1{mark}", word) + latest
        elif standing.kind == "registry":
            texts = self._as_published(standing, server)
        places: dict[Place, str] = {}
        for keys, text in texts.items():
            if (written := self._context.source.origin.find(keys)).layer.role != "manifest":
                message = f"it is written in {written.layer.path.name}, and this command edits only the manifest"
                raise Refusal(error("declared-elsewhere", message, f"Write {text} there."))
            places[tuple(written.keys)] = text
        check_edit(self._context.source, self._text.replace_texts(places), self._context.machine)
        return places

    def _as_published(self, standing: Standing, server: str) -> dict[Keys, str]:
        """Only the package or URL moves, since the user may have changed the rest."""
        manifest = self._context.source.manifest
        with Registry(manifest.registry) as registry:
            old, new = (registry.entry(standing.name, str(each)) for each in (standing.current, standing.latest))
        own = manifest.servers[server]
        texts: dict[Keys, str] = {("servers", server, "from_registry"): f"{standing.name}@{new.server.version}"}
        for via, form in forms(old).items():
            if via not in forms(new) or (via == "remote") != (own.url is not None):
                continue
            if via != "remote" and form.model_dump().get("identifier", "").partition(":")[0] not in " ".join(own.args):
                continue
            before, after = pinned_word(old, form), pinned_word(new, forms(new)[via])
            if before in own.args:
                texts["servers", server, "args", own.args.index(before)] = after
            elif own.url == before and "{" not in after:
                texts["servers", server, "url"] = after
            elif via != "remote" or before != after:
                continue
            had, needs = (_required(entry, server, via) for entry in (old, new))
            if added := sorted(needs - had):
                message = f"{server} now also requires {', '.join(added)}"
                self.diagnostics.append(warning("registry-input", message, "Add that to its entry in the manifest."))
            return texts
        remedy = f"Remove it, and run `agentform server add {server} --from-registry {standing.name}`."
        raise Refusal(error("registry-entry", "its package or address is not the one that the registry gives", remedy))

    def _edited(self, moves: Sequence[Move]) -> ManifestText:
        return self._text.replace_texts({place: text for move in moves for place, text in move.texts.items()})

    def _compare_tools(self, progress: Progress) -> None:
        moves = [move for move in self.moves if move.standing.kind != "git"]
        after = list_tools(replace(self._context, source=self._edited(moves).load()), self.servers, progress)
        unknown = [name for name in self.servers if name not in self._lock.servers and not isinstance(after[name], str)]
        before = self._lock.servers | (list_tools(self._context, unknown, progress) if unknown else {})
        count = best_tokenizer(self._context.machine).count
        for move in moves:
            if isinstance(new := after[name := _server(move)], str):
                self._fail(move.standing, f"its new tools are not known: {new}", "Its pin stays as it is.")
                continue
            old = None if isinstance(listed := before[name], str) else listed
            move.offered, move.tools = new, tool_changes(old or PinnedTools(), new)
            move.tokens = old and count(_as_sent(old)), count(_as_sent(new))
            changed = {each.tool: new.tools[each.tool] for each in move.tools if each.change != "removed"}
            move.findings = findings((), {name: PinnedTools(tools=changed)}, self._lock)

    def _compare_files(self, move: Move) -> None:
        standing, old = move.standing, self._materials()
        pins = {key: pin for key, pin in self._lock.pins.items() if key != standing.resource}
        pins |= {} if standing.refs else {standing.resource: Pin(commit=str(standing.latest))}
        context = replace(self._context, source=self._edited([move]).load())
        context = gathered(with_lock(context, self._lock.replacing(pins=pins)))
        new = {each.resource: each for each in materials(context)}
        move.pins = {key: pin for key, pin in context.locator.pins.items() if self._lock.pins.get(key) != pin}
        touched = {*move.pins, standing.resource}
        pairs = [
            (old.get(name), new.get(name))
            for name in sorted({*old, *new})
            if any(name in side and side[name].pins & touched for side in (old, new))
        ]
        move.files = [change for pair in pairs for change in _file_changes(*pair)]
        changed = {change.path for change in move.files}
        found = findings([each for _, each in pairs if each], {}, self._lock)
        move.findings = [each for each in found if each.key in changed or each.line is None]

    def _attempt(self, standing: Standing, step: Callable[[], None]) -> None:
        try:
            step()
        except Refusal as refusal:
            self._fail(standing, refusal.diagnostics[0].message, refusal.diagnostics[0].remedy)

    def _fail(self, standing: Standing, cause: str, remedy: str) -> None:
        self.moves = [move for move in self.moves if move.standing != standing]
        self.diagnostics.append(error("not-upgraded", f"{standing.resource}: {cause}", remedy))


def list_tools(context: Context, names: Sequence[str], progress: Progress) -> dict[str, PinnedTools | str]:
    """Starts each server once. A text says why its tools are not known."""
    declared = declared_in(context)
    specs = [spec for spec in declared.bundle.servers if spec.name in names]
    pins = Pins(replace(declared.bundle, home=str(context.machine.home)))
    listed: dict[str, PinnedTools | str] = dict(declared.inactive)
    for spec, found in zip(specs, start_servers(declared, specs, progress), strict=True):
        tools = pin_tools([pins.portable(spec, tool) for tool in found.tools])
        listed[spec.name] = tools if found.problem is None else mask_text(" ".join(found.problem.split()))
    return {name: listed[name] for name in names}


def _required(entry: Entry, server: str, via: str) -> set[str]:
    asked: set[str] = set()
    translation = Translation(entry, server, via, {}, lambda name, each: asked.add(name) or [*each.choices, ""][0])
    return {*asked, *translation.secrets}


def _server(move: Move) -> str:
    return move.standing.resource.partition("/")[2]


def _as_sent(pins: PinnedTools) -> str:
    """The parts of a definition that agents pass on to a model."""
    tools = [(name, tool.get("description"), tool.get("inputSchema")) for name, tool in pins.tools.items()]
    rows = [dict(zip(("name", "description", "input_schema"), tool, strict=True)) for tool in tools]
    return json.dumps(rows, ensure_ascii=False, separators=(",", ":"))


def _file_changes(old: Material | None, new: Material | None) -> Iterator[FileChange]:
    resource, sides = (
        next(each.resource for each in (old, new) if each),
        [each.files if each else dict[str, Path]() for each in (old, new)],
    )
    for name in sorted({*sides[0], *sides[1]}):
        before, after = (side[name].read_bytes() if name in side else None for side in sides)
        if before == after:
            continue
        change = "added" if before is None else "removed" if after is None else "changed"
        texts = [None if len(data or b"") > MOST_BYTES else text_of(data or b"") for data in (before, after)]
        diff = [] if after is None else [f"@@ {len(after):,} bytes that cannot be shown as text @@"]
        if after is not None and texts[0] is not None and texts[1] is not None:
            diff = list(difflib.unified_diff(texts[0].split("\n"), texts[1].split("\n"), lineterm="", n=2))[2:]
        yield FileChange(f"{resource}/{name}", change, [mask_text(line.removesuffix("\r")) for line in diff])
