"""The manifest's policies, guards and breakers in the bundle's form, with every default filled in."""

from ...gateway.bundle import DEFAULT_BREAKERS, DEFAULT_LIMIT, MODEL_FILES
from ...schema.frozen import frozen
from ...schema.manifest.model import Manifest
from ...schema.manifest.safety import Policy
from ...schema.values import Value, lookup

__all__ = ["MODEL_FILES", "Safety"]


@frozen
class Safety:
    policies: list[dict[str, Value]]
    guards: dict[str, str]
    breakers: dict[str, dict[str, Value]]

    @classmethod
    def of(cls, manifest: Manifest) -> "Safety":
        guards: dict[str, str] = manifest.guards.model_dump() if manifest.guards else {}
        breakers = manifest.breakers.each() if manifest.breakers else {}
        return cls(
            [_policy(policy) for policy in manifest.policies],
            {name: action for name, action in guards.items() if action != "off"},
            {name: DEFAULT_BREAKERS[name] | (given or {}) for name, given in breakers.items() if given is not False},
        )

    @property
    def sections(self) -> list[str]:
        """Those that apply to every server."""
        return [name for name, settings in (("guards", self.guards), ("breakers", self.breakers)) if settings]

    @property
    def compares_embeddings(self) -> bool:
        return any(lookup(each, ("stagnation", "detector")) == "embedding" for each in (self.breakers, *self.policies))


def _policy(policy: Policy) -> dict[str, Value]:
    settings = policy.model_dump(exclude={"limit", "breakers"}, exclude_none=True)
    if policy.limit is not None:
        given = policy.limit.given_settings()
        settings["limit"] = given is not False and DEFAULT_LIMIT | given
    if policy.breakers is not None:
        named = {name: given for name, given in policy.breakers.each().items() if given is not None}
        settings |= named or dict.fromkeys(DEFAULT_BREAKERS, True)
    return settings
