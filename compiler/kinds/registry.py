"""Every kind, in the order in which they gather. One that feeds another's `gather` comes before it."""

from collections.abc import Callable
from importlib import import_module

from ...schema.frozen import frozen
from ...schema.manifest.model import Manifest
from ..engine.claims import Terms
from .kind import Kind


@frozen
class Listing:
    is_used: Callable[[Manifest], object]
    kind: Kind | None = None
    """By default `KIND` in the file kind.py of the folder of that name, imported on first use."""
    folder: str | None = None
    """For kinds that share one. Its kind.py then has `KINDS`."""


KINDS = {
    "servers": Listing(lambda _: True),
    "instructions": Listing(lambda manifest: manifest.instructions is not None or manifest.rules),
    "plugins": Listing(lambda manifest: manifest.plugins),
    "skills": Listing(lambda manifest: manifest.skills or manifest.plugins or manifest.unmanaged != "ignore"),
    "subagents": Listing(lambda manifest: manifest.subagents or manifest.plugins, folder="prompts"),
    "commands": Listing(lambda manifest: manifest.commands or manifest.plugins, folder="prompts"),
    "rules": Listing(lambda manifest: manifest.rules, folder="prompts"),
    "hooks": Listing(lambda _: True),
    "settings": Listing(lambda manifest: manifest.settings),
}


def kind_named(name: str) -> Kind:
    """What a later release has stored under a kind of its own can still be restored and removed."""
    if name not in KINDS:
        unknown = Kind()
        unknown.terms = Terms(name, "resource")
        return unknown
    if folder := KINDS[name].folder:
        return import_module(f".{folder}.kind", __package__).KINDS[name]
    return KINDS[name].kind or import_module(f".{name}.kind", __package__).KIND


def kinds_of(manifest: Manifest) -> dict[str, Kind]:
    return {name: kind_named(name) for name, listing in KINDS.items() if listing.is_used(manifest)}


def terms_of(name: str) -> Terms:
    return kind_named(name).terms
