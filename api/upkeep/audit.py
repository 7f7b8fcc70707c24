"""What a person should read in third-party content before an agent does."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...compiler.commands.pipeline import gather, open_context
from ...compiler.engine.plan import Plan
from ...compiler.kinds.kind import Context
from ...compiler.workspace.host import Options
from ...compiler.workspace.store import read_generation
from ...gateway.guards.injection import find_injection
from ...gateway.guards.injection_signs import NEVER_AN_AUTHORS
from ...schema.diagnostics import refuse_on_errors, warning
from ...schema.frozen import frozen
from ...schema.manifest.checks import leaves
from ...schema.secrets import mask_text
from ...schema.stored.lock import Accepted, LockSection, PinnedTools, visible
from .materials import Material, materials, text_of

_SHELL = r"(?:sudo(?: +-\w+)* +)?(?:\w+=\S* +){0,4}(?:/[\w/]*/)?(?:ba|z|da)?sh\b"
_PIPED = re.compile(
    rf"\b(?:curl|wget)\b(?=[^\n|]{{0,200}}(?:://|\$))[^\n|]{{0,400}}\| *{_SHELL}"
    r"|\b(?:ba|z)?sh +(?:-c +[\"']?\$|<)\((?:curl|wget)\b"
    r"|\b(?:iwr|irm|Invoke-(?:WebRequest|RestMethod))\b[^\n|]{0,400}\| *(?:iex|Invoke-Expression)\b"
    rf"|\bbase64 +(?:-d|-D|--decode) *\| *{_SHELL}"
)
# Joiners and variation selectors are part of emoji and of many scripts, so only a run of them counts.
_HIDDEN = re.compile(
    "[\u202d\u202e\u2066\u2067]|[\u200b-\u200d\u2060-\u2064\ufeff]{4}|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3}"
    "|(?<![\U0001f3f4\U000e0020-\U000e007e])[\U000e0020-\U000e007e]|[\U000e0020-\U000e007e]{8}"
)
_HOOKS_IN_HEADER = re.compile(r"\A---\r?\n(?:(?!---).*\n){0,200}?(?=hooks: *\S*\r?\n?)")
_QUOTED = re.compile(r'"[^"\n]{1,160}"|`[^`\n]{1,160}`|“[^”\n]{1,160}”|(?<!\w)\'[^\'\n]{1,160}\'(?!\w)')
_PROSE = (".md", ".mdc", ".txt", ".toml")
_MOST_IN_A_PLAN = 10


@frozen
class Finding:
    resource: str
    file: str
    line: int | None
    what: str
    excerpt: str
    digest: str
    """Of the whole file or tool, so that accepting it holds for that content only."""
    accepted: bool = False

    @property
    def key(self) -> str:
        return f"{self.resource}/{self.file}"


def audit(options: Options, *, local: bool) -> tuple[list[Finding], int]:
    """Also gives the number of resources that were read."""
    context = gathered(open_context(options))
    lock = context.workspace.lock_section
    read = [each for each in materials(context) if each.pins or local]
    return findings(read, lock.servers, lock), len(read) + len(lock.servers)


def gathered(context: Context) -> Context:
    refuse_on_errors(context.source.diagnostics)
    context = gather(context)
    refuse_on_errors(each for part in context.gathered.values() for each in part.diagnostics)
    return context


def with_findings(plan: Plan) -> Plan:
    """With a warning for each finding in what has been pinned, or has moved, since the last apply here."""
    workspace, lock, setup = plan.workspace, plan.lock, plan.setups[0]
    folders = (
        workspace.store.generation_folder(workspace.owner, n)
        for n in workspace.store.generation_numbers(workspace.owner)
    )
    last = next((each for each in map(read_generation, folders) if each and each.command == "apply"), None)
    before = last.lock if last else LockSection()
    moved = {key for key, pin in lock.pins.items() if before.pins.get(key) != pin}
    tools = {name: pins for name, pins in lock.servers.items() if before.servers.get(name) != pins}
    read: list[Material] = []
    if moved:
        context = with_lock(Context(setup.source, workspace, setup.profile, workspace.machine), lock)
        read = [each for each in materials(gather(context)) if each.pins & moved]
    found = [each for each in findings(read, tools, lock) if not each.accepted]
    warnings = [
        warning(
            "audit",
            f"{each.key}{f':{each.line}' if each.line else ''} holds {each.what}: {each.excerpt}",
            f"Read it. If it is fine, run `agentform audit --accept {each.resource}`.",
        )
        for each in found[:_MOST_IN_A_PLAN]
    ]
    if more := len(found) - len(warnings):
        warnings.append(warning("audit", f"new third-party content has {more} more findings", "Run `agentform audit`."))
    return replace(plan, diagnostics=(*plan.diagnostics, *warnings))


def with_lock(context: Context, lock: LockSection) -> Context:
    workspace = context.workspace
    whole = workspace.lock.model_copy(update={"manifests": {workspace.manifest_path.name: lock}})
    return replace(context, workspace=replace(workspace, lock=whole))


def findings(read: Iterable[Material], servers: Mapping[str, PinnedTools], lock: LockSection) -> list[Finding]:
    found = [each for material in read for each in _in_material(material)]
    found += [each for name, pins in servers.items() for each in _in_tools(name, pins)]
    return [replace(each, accepted=lock.accepted.get(each.key) == Accepted(digest=each.digest)) for each in found]


def _in_material(material: Material) -> Iterator[Finding]:
    everything = hashlib.sha256(repr(material.hooks).encode())
    for name, path in material.files.items():
        digest = _digest(data := path.read_bytes())
        everything.update(f"{name}{digest}".encode(errors="replace"))
        # A shell and a model both read past a NUL, so one must not hide a file from this.
        text = text_of(data) or data.replace(b"\0", b"").decode("ascii", "ignore")
        for offset, what in _signs(text, is_prose=name.lower().endswith(_PROSE)):
            line = text.count("\n", 0, offset) + 1
            yield Finding(material.resource, name, line, what, _excerpt(text, offset), digest)
    for hook in material.hooks:  # What a hook does depends on every file that it may run.
        what = "a hook, which runs without asking"
        yield Finding(material.resource, "hooks", None, what, _excerpt(hook, 0), everything.hexdigest()[:32])


def _in_tools(server: str, pins: PinnedTools) -> Iterator[Finding]:
    for name, tool in pins.tools.items():
        text = "\n".join(value for _, value in leaves(tool) if isinstance(value, str))
        digest = _digest(json.dumps(tool, sort_keys=True).encode())
        for offset, what in _signs(text, is_prose=True, is_tool=True):
            yield Finding(f"servers/{server}", name, None, what, _excerpt(text, offset), digest)


def _signs(text: str, *, is_prose: bool, is_tool: bool = False) -> Iterator[tuple[int, str]]:
    """The first of each kind."""
    if hidden := not text.isascii() and _HIDDEN.search(text):
        yield hidden.start(), "invisible characters"
    if piped := _PIPED.search(text):
        yield piped.start(), "a download that is piped to a shell"
    if not is_prose:
        return
    if header := _HOOKS_IN_HEADER.match(text):
        yield header.end(), "hooks, which run without asking"
    # A skill is there to instruct, and one about attacks quotes them. A tool's description has neither excuse.
    said = text if is_tool else _QUOTED.sub(lambda quote: " " * len(quote[0]), text)
    for kind in (kind for kind in find_injection(said) if is_tool or kind in NEVER_AN_AUTHORS):
        lines = re.finditer(r".+", said)
        yield next((line.start() for line in lines if kind in find_injection(line[0])), 0), kind


def _excerpt(text: str, offset: int) -> str:
    start = max(text.rfind("\n", 0, offset) + 1, offset - 40)
    return visible(mask_text(text[start : start + 600].partition("\n")[0].strip())[:160])


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
