"""Claims of one manifest that cannot all hold."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, error
from ...schema.loading.loader import ManifestSource
from ...schema.secrets import mask_text
from ...schema.values import KeyPath, dotted, is_element, same
from ..workspace.host import real
from .claims import Claim, Entry, Item, Leaf, Text


def clashes(source: ManifestSource, values: Sequence[Entry | Leaf], items: Sequence[Item]) -> Iterator[Diagnostic]:
    def clash(first: Claim, second: Claim, message: str, code: str = "claim-clash") -> Diagnostic:
        there, here = (source.locate(*each.origin.keys) for each in (first, second))
        remedy = "Rename one of them." if code == "name-clash" else "Keep only one of them."
        return error(code, message, remedy + f" The first is declared at {there}." * (there != here), here)

    resolved = cache(real)
    keys: dict[tuple[Path, KeyPath], Entry | Leaf] = {}
    for claim in values:
        first = keys.setdefault((file := resolved(claim.doc.path), claim.path), claim)
        if first is claim or (first.origin.terms.kind == claim.origin.terms.kind and same(first.value, claim.value)):
            continue
        if first.origin.resource == claim.origin.resource and first.doc.agent != claim.doc.agent:
            why = f"but need different entries for `{last_key(claim.path)}`"
            yield unshareable(file, first.doc.agent, claim.doc.agent, why)
        else:
            yield clash(first, claim, f"{_name(first)} and {_name(claim)} both set {_key(claim)}")
    for (file, path), claim in keys.items():
        if outer := next(filter(None, (keys.get((file, path[:depth])) for depth in range(1, len(path)))), None):
            yield clash(outer, claim, f"{_name(claim)} sets {_key(claim)}, inside what {_name(outer)} sets whole")

    # macOS and Windows take names that differ only by case for one.
    paths: dict[str, Item] = {}
    for item in items:
        first = paths.setdefault(str(item.path).lower(), item)
        if first is not item and (first.origin, first.path, _maker(first)) != (item.origin, item.path, _maker(item)):
            yield clash(first, item, f"{_maker(first)} and {_maker(item)} would both become {item.shown}", "name-clash")
    inner: dict[Path, Claim] = {item.path.parent: item for item in items}
    inner |= {path: claim for (file, _), claim in keys.items() for path in (file, claim.doc.path)} if paths else {}
    for path, claim in inner.items():
        if outer := next(filter(None, (paths.get(str(each).lower()) for each in (path, *path.parents))), None):
            yield clash(outer, claim, f"{_name(claim)} writes in {outer.shown}, which {_name(outer)} replaces whole")


def unshareable(file: Path, first: str, second: str, why: str) -> Diagnostic:
    remedy = "Give each agent a file of its own, or list only one of them."
    return error("unequal-claims", f"{first} and {second} both read this file, {why}", remedy, Location(str(file)))


def _name(claim: Claim) -> str:
    return f"`{claim.origin.resource}`"


def _key(claim: Entry | Leaf) -> str:
    return f"`{shown_key(claim.path)}` in {claim.doc.path.name}"


def _maker(item: Item) -> str:
    return _name(item) if isinstance(item.content, Text) else str(item.content.source)


def shown_key(path: KeyPath) -> str:
    """A key may be a list's element, and so hold anything."""
    return mask_text(dotted(path))


def last_key(path: KeyPath) -> str:
    return shown_key(path[-1:]) if is_element(path) else path[-1]
