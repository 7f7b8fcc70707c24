"""Filling in `${var.x}` and `${path.x}`, and noticing what ties a string to one machine or profile."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...schema.diagnostics import suggestion
from ...schema.frozen import frozen
from ...schema.manifest.model import Manifest
from ...schema.references import BadReference, EnvRef, PlanRef, Text, join_text, parse_references

MAX_LENGTH = 1024 * 1024
MAX_NESTING = 50


class ProfileOnly(BadReference):
    """A var that other profiles set, and this one does not."""


@frozen
class Filled:
    text: Text
    varies: frozenset[str] = frozenset()
    """The references that make it differ between machines or profiles, such as `path.home`."""


@dataclass
class Variables:
    manifest: Manifest
    profile: str | None
    paths: Mapping[str, str | EnvRef]
    _known: dict[str, Filled] = field(default_factory=dict[str, Filled])

    def fill(self, source: str, within: tuple[str, ...] = ()) -> Filled:
        if "${" not in source:
            return Filled((source,) if source else ())
        parts: list[str | EnvRef] = []
        varies = frozenset[str]()
        length = 0
        for part in parse_references(source):
            filled = self._value(part, within) if isinstance(part, PlanRef) else Filled((part,))
            parts += filled.text
            varies |= filled.varies
            length += sum(len(str(piece)) for piece in filled.text)
            if length > MAX_LENGTH:
                raise BadReference("the value grows past 1 MiB once its vars are filled in", "Shorten those vars.")
        return Filled(join_text(parts), varies)

    def environment_names(self) -> frozenset[str]:
        """The environment variables that any var references, under any profile."""
        tables = (self.manifest.vars, *(profile.vars for profile in self.manifest.profiles.values()))
        parts = (part for table in tables for source in table.values() for part in parse_references(source))
        return frozenset(part.name for part in parts if isinstance(part, EnvRef))

    def _value(self, reference: PlanRef, within: tuple[str, ...]) -> Filled:
        name = reference.name
        if reference.namespace == "path":
            return Filled((self._path(name),), frozenset({f"path.{name}"}))
        if name in within:
            circle = " -> ".join((*within[within.index(name) :], name))
            raise BadReference(f"vars refer to each other in a circle: {circle}", "Give one of them a plain value.")
        if len(within) >= MAX_NESTING:
            raise BadReference(f"vars are nested more than {MAX_NESTING} deep", "Use fewer steps.")
        if name not in self._known:
            setters = [profile for profile, settings in self.manifest.profiles.items() if name in settings.vars]
            filled = self.fill(self._source(name, setters), (*within, name))
            self._known[name] = Filled(filled.text, filled.varies.union([f"var.{name}"] * bool(setters)))
        return self._known[name]

    def _path(self, name: str) -> str | EnvRef:
        if name in self.paths:
            return self.paths[name]
        if self.manifest.scope == "project":
            return self.paths["manifest"]
        message = "with `scope: user`, ${path.project} is known only once an agent starts a server"
        raise BadReference(message, "Use ${path.home} or ${path.manifest} here.")

    def _source(self, name: str, setters: list[str]) -> str:
        if self.profile is not None and self.profile in setters:
            return self.manifest.profiles[self.profile].vars[name]
        if name in self.manifest.vars:
            return self.manifest.vars[name]
        if setters:
            remedy = f"Give it a default under `vars`, or pass --profile {setters[0]}."
            raise ProfileOnly(f"the var `{name}` is set only by some profiles ({', '.join(setters)})", remedy)
        remedy = suggestion(name, self.manifest.vars) if self.manifest.vars else "Define it under `vars`."
        raise BadReference(f"there is no var `{name}`", remedy)
