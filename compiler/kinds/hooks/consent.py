"""What the user must approve in an agent before our hook runs there. agentform never gives that consent itself."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ....schema.diagnostics import Diagnostic, Location, Refusal, warning
from ....schema.values import Value, element_of, is_element, is_map, lookup
from ....targets.spec.agent import Agent
from ...engine.claims import Desired, Leaf, Terms
from ...engine.observe import snapshot
from ...engine.plan import Plan
from ...workspace.host import real
from ..kind import Context


def what_to_approve(context: Context, desired: Desired, plan: Plan, terms: Terms) -> Iterator[Diagnostic]:
    claims = [each for each in desired.by_kind[terms.kind].claims if isinstance(each, Leaf) and each.path[0] == "hooks"]
    created = {entry.path for file in plan.files for entry in file.entries if entry.action == "create"}
    for agent in context.agents.values():
        own = [each for each in claims if each.doc.agent == agent.id and is_element(each.path)]
        if not (own and agent.hooks and agent.hooks.consent):
            continue
        trusted = _trusted(context, agent) if agent.hooks.trusts_by_position else None
        if trusted is not None and (
            waiting := [each for each in own if trust_hash(each.path[1], element_of(each.path)) not in trusted]
        ):
            message = f"{agent.id} runs agentform's hook only once you trust it: "
            message += ", ".join(each.path[1] for each in waiting)
            yield warning("untrusted-hook", message, agent.hooks.consent, Location(str(own[0].doc.path)))
        elif trusted is None and context.workspace.in_project and any(each.path in created for each in own):
            yield warning(
                "untrusted-hook", f"{agent.id} runs a project's hooks only once you trust it", agent.hooks.consent
            )


def trust_hash(event: str, group: Value) -> str:
    handlers = [{"async": False, **each} for each in group["hooks"]]
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
    text = json.dumps(
        {**group, "event_name": name, "hooks": handlers}, sort_keys=True, separators=(",", ":"), ensure_ascii=False
    )
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _trusted(context: Context, agent: Agent) -> set[str]:
    """The records are in the user's file, for a project's hooks too."""
    with suppress(Refusal):
        for path in agent.mcp.user_files(context.machine)[:1] if agent.mcp else ():
            records = (
                lookup(snapshot(real(path), agent.mcp.format).document.value, ("hooks", "state")) if agent.mcp else None
            )
            return {str(lookup(each, ("trusted_hash",))) for each in records.values()} if is_map(records) else set()
    return set()
