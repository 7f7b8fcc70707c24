"""What one bundle's policies say about tools, worked out once for each tool."""

from functools import lru_cache

from ..bundle import OWN_SERVER, Rules, matches, rules_for, split_glob
from .service import Json, object_at
from .tools import Refused

_REMEMBERED = 16_384
"""A bound, since a client can make up names."""


class Denied(Refused):
    """The wording is the same whether or not such a tool exists."""

    def __init__(self, name: str, server: str, own_name: str) -> None:
        super().__init__(
            f"A policy in agentform.yaml denies {name[:128]!r}, so it was not called. "
            "Do not look for another way to do the same: tell the user, who alone can change the policy.",
            server,
            own_name,
        )


class Policies:
    def __init__(self, policies: list[Json]) -> None:
        self._policies = policies
        self.rules = lru_cache(_REMEMBERED)(self._rules)
        self.restricts = lru_cache(_REMEMBERED)(self._restricts)

    def denies(self, server: str, tool: str) -> bool:
        return self.restricts(server) and self.rules(server, tool).access == "deny"

    def own_rules(self, function: str) -> Rules:
        """A wildcard is meant for servers. It must not take away the function that reads a result's next page."""
        policies = [each if split_glob(each["match"])[0] == OWN_SERVER else {"match": ""} for each in self._policies]
        return rules_for(policies, OWN_SERVER, function)

    def may_auto_approve(self, server: str) -> bool:
        return any(each.get("auto_approve") and _may_match(each["match"], server) for each in self._policies)

    def _rules(self, server: str, tool: str) -> Rules:
        return rules_for(self._policies, server, tool)

    def _restricts(self, server: str) -> bool:
        """Whether any tool of this server can be denied, or need consent."""
        return any(
            each.get("access") in ("ask", "deny") and _may_match(each["match"], server) for each in self._policies
        )


def annotated(definition: Json, rules: Rules) -> Json:
    """An agent decides by the annotations whether to ask its user, so they must tell what the policy says."""
    if rules.destructive is None:
        return definition
    hints = {**object_at(definition, "annotations"), "destructiveHint": rules.destructive}
    if rules.destructive:
        hints["readOnlyHint"] = False
    return {**definition, "annotations": hints}


def _may_match(glob: str, server: str) -> bool:
    """Either name may hold `/`, so any of the glob's slashes can be the one between them."""
    parts = glob.split("/")
    return any(matches("/".join(parts[:end]), server) for end in range(1, max(len(parts), 2)))
