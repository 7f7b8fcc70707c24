"""What the manifest asks of the runtime, and an agent keeps from its model."""

from collections.abc import Iterator, Sequence

from .....gateway.bundle import DEFAULT_LIMIT
from .....schema.diagnostics import Diagnostic, warning
from .....schema.loading.loader import ManifestSource
from .....targets.runtime.bundling import Bundle
from .....targets.servers.native_rules import policies_of
from ..routing import Routed

_NOTICES = 1_000


def short_of_the_model(source: ManifestSource, routed: Sequence[Routed], bundle: Bundle) -> Iterator[Diagnostic]:
    yield from _fixed_lists(source, routed, bundle)
    yield from _limits_past_the_room(source, routed, bundle)


def _fixed_lists(source: ManifestSource, routed: Sequence[Routed], bundle: Bundle) -> Iterator[Diagnostic]:
    if bundle.surface != "progressive":
        return
    agents = {each.agent.id: each.agent.mcp.relists for each in routed if each.route == "gateway"}
    for name, relists in agents.items():
        if relists is False:
            message = f"{name} keeps its first list of tools, so it gets `surface: search`, not `progressive`"
        elif relists is None:
            message = f"{name} is not known to take tools that are added later, so it may get `surface: search`"
        else:
            continue
        remedy = "It can still call every tool through call_tool. To list some typed, name them in `direct_tools`."
        yield warning("fixed-tool-list", message, remedy, source.locate("gateway", "surface"))


def _limits_past_the_room(source: ManifestSource, routed: Sequence[Routed], bundle: Bundle) -> Iterator[Diagnostic]:
    """The runtime fits the default limit to the agents. One that the manifest spells out is kept."""
    found = {
        (index, each.agent.id, room)
        for each in routed
        if each.route != "direct" and (room := each.agent.mcp.result_room)
        for index, _, policy in policies_of(bundle.policies, each.server.name)
        if (limit := policy.get("limit")) and room - _NOTICES < limit["bytes"] != DEFAULT_LIMIT["bytes"]
    }
    for index, name, room in sorted(found):
        message = f"{name} may itself cut a result of about {room:,} characters, so its model can miss part of a page"
        remedy = f"Lower `bytes` to {room - _NOTICES} or less."
        yield warning("limit-past-agent", message, remedy, source.locate("policies", index, "limit"))
