"""Adding skills from a git repository to the manifest, pinned in the lock."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ....schema.diagnostics import Refusal, error, refuse_on_errors, suggestion
from ....schema.frozen import frozen
from ....schema.manifest.model import Skills, SkillSource
from ....schema.stored.lock import Pin
from ....schema.values import Value
from ...editing.manifest_text import ManifestText
from ...kinds.skills.discover import discover_skills
from ...kinds.skills.gather import gather_skills
from ...kinds.skills.skill import Found
from ...kinds.skills.walk import hidden_skills
from ...sources.addresses import Address, readings
from ...sources.locate import Locator
from ...sources.remote import public_url
from ...workspace.host import Options
from ..editing.checks import check_edit
from .catalog import Catalog

Chooser = Callable[[Sequence[Found]], Sequence[str]]


@frozen
class Installation:
    text: ManifestText
    pins: dict[str, Pin]
    added: list[Found]
    present: list[str]
    """Those that the manifest had from this repository already."""


def install(options: Options, given: str, ref: str | None, agents: Sequence[str], choose: Chooser) -> Installation:
    catalog = Catalog.open(options)
    if not (addresses := readings(given)):
        remedy = (
            "Give OWNER/REPO, a git URL or the URL of a folder on GitHub. For a local folder, edit `skills.sources`."
        )
        raise Refusal(error("usage", "this names no repository", remedy))
    if public_url(addresses[0].git) != addresses[0].git:
        remedy = "Leave it out, and let a git credential helper sign in."
        raise Refusal(error("literal-secret", "this URL holds a user, password or query", remedy))
    address, offered = _first_that_exists(catalog, [replace(each, ref=ref or each.ref) for each in addresses])
    if not offered:
        raise Refusal(error("no-skills", f"{address.git} has no usable SKILL.md there", "Check the address."))
    names = list(dict.fromkeys(choose([found for found, _ in offered.values()])))
    if unknown := next((name for name in names if name not in offered), None):
        raise Refusal(error("unknown-skill", f"{address.git} has no skill `{unknown}`", suggestion(unknown, offered)))
    had = {(found.name, found.pin) for found in catalog.discovery.found if found.status == "active"}
    new = [offered[name] for name in names if (name, offered[name][0].pin) not in had]
    by_folder: dict[str | None, list[str]] = {}
    for _, (folder, label) in new:
        by_folder.setdefault(folder, []).extend([label] * bool(label))
    entries = [_entry(replace(address, path=folder), include, agents) for folder, include in by_folder.items()]
    text = ManifestText.of(catalog.source)
    text = text.extend(("skills", "sources"), entries) if entries else text
    pins = _checked(catalog, text, [found.name for found, _ in new])
    added = [found for found, _ in new]
    return Installation(text, pins, added, [name for name in names if all(name != each.name for each in added)])


def _checked(catalog: Catalog, text: ManifestText, names: Sequence[str]) -> dict[str, Pin]:
    """Refuses what would break the next plan or reach no agent. Gives the pins that the new manifest has."""
    workspace, lock = catalog.workspace, catalog.workspace.lock_section
    check_edit(catalog.source, text, workspace.machine)
    source, pins = text.load(), {**lock.pins, **catalog.locator.pins}
    after = gather_skills(
        source, locator := Locator(source, workspace.machine, catalog.profile, pins), lock, gate=False
    )
    known = {each.message for each in catalog.errors}
    refuse_on_errors(replace(each, location=None) for each in after.diagnostics if each.message not in known)
    if lost := sorted(set(names) - {skill.name for skill in after.skills}):
        remedy = (
            "See `include`, `exclude` and `agents` under `skills`. If it was removed, run `agentform skill restore`."
        )
        raise Refusal(error("deselected", f"no agent would get `{lost[0]}`", remedy))
    return locator.pins


_Offers = dict[str, tuple[Found, tuple[str | None, str]]]
"""By name: the skill, and the `path` and `include` that give just it."""


def _first_that_exists(catalog: Catalog, addresses: Sequence[Address]) -> tuple[Address, _Offers]:
    refusals: list[Refusal] = []
    for address in addresses:
        try:
            return address, _offers(catalog, address)
        except Refusal as refusal:
            refusals.append(Refusal(*(replace(each, location=None) for each in refusal.diagnostics)))
            if refusal.diagnostics[0].code != "no-ref":
                raise refusals[-1] from None
    raise refusals[0]


def _offers(catalog: Catalog, address: Address) -> _Offers:
    """Many repositories keep their skills in a hidden folder, or a copy for each agent. The plainest one counts."""
    top = catalog.locator.folder(_source(address), ("skills", "sources"))
    visible = _found_in(catalog, address)
    hidden = hidden_skills(top.folder, {each.folder for each in visible}, None)
    places = [address.path, *dict.fromkeys(_joined(address.path, path.rpartition("/")[0]) for path in hidden)]
    offers: _Offers = {}
    for path in places:
        found = visible if path == address.path else _found_in(catalog, replace(address, path=path))
        for each in sorted(found, key=lambda each: len(each.folder.parts)):
            inside = each.folder.relative_to(each.root / (path or "")).as_posix()
            is_unique = sum(other.name == each.name for other in found) == 1
            offers.setdefault(each.name, (each, (path, "" if inside == "." else each.name if is_unique else inside)))
    return dict(sorted(offers.items()))


def _found_in(catalog: Catalog, address: Address) -> list[Found]:
    section = Skills.model_validate({}).model_copy(update={"sources": [_source(address)]})
    source = replace(catalog.source, manifest=catalog.source.manifest.model_copy(update={"skills": section}))
    found = discover_skills(source, catalog.locator, catalog.workspace.lock_section).found
    return [each for each in found if each.status != "skipped"]


def _source(address: Address) -> SkillSource:
    return SkillSource.model_construct(None, **_entry(address, (), ()))


def _entry(address: Address, include: Sequence[str], agents: Sequence[str]) -> dict[str, Value]:
    texts = {key: text.replace("${", "$${") for key, text in vars(address).items() if text}
    return texts | {key: list(names) for key, names in (("include", include), ("agents", agents)) if names}


def _joined(*parts: str | None) -> str | None:
    return "/".join(filter(None, parts)) or None
