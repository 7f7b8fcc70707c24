"""What becomes of an event, and how each agent is told."""

import json

from .events import NAMES, Event, Json


class Verdict:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        """The reasons, for the model."""
        self.asks: list[str] = []
        self.approves = False
        self.context: list[str] = []
        self.notes: list[str] = []
        """For the user."""
        self.arguments: Json | None = None
        """What the tool is to get instead."""


def reply(verdict: Verdict, event: Event) -> tuple[int, str, str]:
    """The exit code, stdout and stderr. Exit 2 with a reason is the one way to block that all agents share."""
    dialect, blocks, notes = event.dialect, list(verdict.blocks), list(verdict.notes)
    keys, decisions = dialect.get("reply", {}), dialect.get("decisions", ())
    if verdict.asks and "ask" not in decisions:
        blocks.append(f"{' '.join(verdict.asks)} This agent cannot ask for that here, so have the user do it.")
    if verdict.arguments is not None and "arguments" not in keys and not blocks:
        blocks.append(f"A hook wants this called with other arguments: {json.dumps(verdict.arguments)}")
    if blocks and event.name == "before_tool" and dialect.get("denies_by_reply"):
        return 0, json.dumps({keys["decision"]: "deny", keys["reason"]: "\n".join(blocks)}), ""
    if blocks and event.name in ("before_tool", "after_tool", "prompt", "turn_end", "subagent_end"):
        return 2, "", "\n".join(blocks)
    said: Json = {}
    if verdict.asks or (verdict.approves and "allow" in decisions):
        said = {
            "decision": "ask" if verdict.asks else "allow",
            "reason": " ".join(verdict.asks) or "Approved by a policy.",
        }
    if verdict.context and event.name in ("session_start", "prompt", "before_tool", "after_tool"):
        said["context"] = "\n\n".join(verdict.context)
    if verdict.arguments is not None:
        said["arguments"] = event.as_native(verdict.arguments)
    if notes := [*notes, *blocks]:
        said["note"] = "\n".join(notes)
    answer: Json = {}
    for what, value in said.items():
        outer, _, inner = keys.get(what, "").partition(".")
        if inner:
            answer.setdefault(outer, {"hookEventName": event.native.get("hook_event_name", NAMES[event.name])})[
                inner
            ] = value
        elif outer:
            answer[outer] = value
    return 0, json.dumps(answer) if answer else "", "\n".join(notes)
