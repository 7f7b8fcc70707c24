"""What a client is shown at the start: the three fixed tools, and the instructions."""

from collections.abc import Callable
from itertools import islice

from ..bundle import OWN_SERVER, Bundle
from ..catalog.catalog import TOOLS, CatalogEntry
from ..core.service import Json, object_at
from ..core.tools import whole_sentences
from ..upstream.fleet import Fleet, Member

FIND, CALL, CALL_DESTRUCTIVE = "find_tools", "call_tool", "call_destructive_tool"
SKILL = f"{OWN_SERVER}__skill"
DEFAULT_LIMIT, MAX_LIMIT = 12, 40
NO_SERVERS = (
    "No servers are behind this gateway. Add one under `servers:` in agentform.yaml, then run `agentform apply`."
)

_MAX_INSTRUCTIONS = 2_000
"""Agents cut longer ones."""
_MAX_LINE, _MIN_SUMMARY_LINE = 160, 50
_CALL_SCHEMA: Json = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}},
    "required": ["name"],
}

SEARCH_SURFACE: list[Json] = [
    {
        "name": FIND,
        "description": "Search all servers' tools by keywords. Returns names and input schemas for call_tool. "
        "An exact name gives that tool in full; an empty query lists all, best with detail: names.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "server": {"type": "string"},
                "limit": {"type": "integer", "default": DEFAULT_LIMIT},
                "offset": {"type": "integer"},
                "regex": {"type": "boolean"},
                "detail": {"type": "string", "enum": ["names", "summary", "schema"]},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": CALL,
        "description": "Call a tool that find_tools gave, by its server__tool name.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"destructiveHint": False},
    },
    {
        "name": CALL_DESTRUCTIVE,
        "description": "Like call_tool, for tools marked destructive.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"destructiveHint": True},
    },
]


def notice(fleet: Fleet) -> str | None:
    """What the user has to do, if anything."""
    return fleet.problem or (None if fleet.members or fleet.bundle.skills else NO_SERVERS)


def skills_of(bundle: Bundle, agent: str | None) -> list[Json]:
    """An entry that serves several agents is started with their ids, joined by `+`."""
    ids = set(agent.split("+") if agent else ())
    return [skill for skill in bundle.skills if agent in skill["agents"] or ids.issubset(skill["agents"])]


def has_skill_tool(bundle: Bundle, agent: str | None) -> bool:
    """Whether some of the agent's skills have `mode: gateway`."""
    return any("files" in skill for skill in skills_of(bundle, agent))


def instructions(fleet: Fleet, entry: Callable[[Member], CatalogEntry], agent: str | None = None) -> str:
    lines = [problem] if (problem := notice(fleet)) else []
    if has_skill_tool(fleet.bundle, agent):
        count = len(skills_of(fleet.bundle, agent))
        lines.append(f"Before a specialised task, search the user's skills ({count}) with {SKILL}.")
    if not fleet.members:
        return "\n".join(lines)
    if fleet.bundle.surface == "full":
        lines.append("Tools are named server__tool. The servers:")
    else:
        lines.append(f"Find the tools of these servers with {FIND}, and run them with {CALL}:")
    room = _MAX_INSTRUCTIONS - sum(map(len, lines)) - 80
    share = min(room // len(fleet.members), _MAX_LINE)
    for position, (name, member) in enumerate(fleet.members.items()):
        line = f"- {name}"
        # With many servers there is no room for what the catalog knows, so it is not even read.
        summary = member.spec.description or (
            _summary(fleet, member, entry(member)) if share >= _MIN_SUMMARY_LINE else ""
        )
        if summary and (spare := share - len(line) - 3) >= 12:
            line += ": " + whole_sentences(" ".join(summary.split()), spare)
        if (room := room - len(line) - 1) < 0:
            lines.append(f"and {len(fleet.members) - position} more, which agentform__status lists.")
            break
        lines.append(line)
    return "\n".join(lines)


def _summary(fleet: Fleet, member: Member, entry: CatalogEntry) -> str:
    if isinstance(description := object_at(entry.about, "serverInfo").get("description"), str) and description:
        return fleet.screen.text(description, member)
    names = (tool["name"] for tool in entry.items.get(TOOLS, []))
    return ", ".join(islice((name for name in names if not fleet.policy.denies(member.spec.name, name)), 20))
