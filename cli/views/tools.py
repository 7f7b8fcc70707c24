"""Tools and their results, for a reader. All of it is a server's text, so all of it goes through `line`."""

import json
import re
from collections.abc import Sequence
from typing import TextIO

from ...api.tools.formats import description_of, signature
from ...schema.values import is_list, is_map
from .terminal import Json, clipped, line, note

_SUMMARY_LENGTH = 100


def print_text(text: str, *, indent: str = "", stream: TextIO | None = None) -> None:
    for each in re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r")):
        line(indent, each, stream=stream)


def print_matches(tools: Sequence[Json]) -> None:
    for tool in tools:
        line((signature(tool), "bold"))
        if summary := clipped(description_of(tool), _SUMMARY_LENGTH):
            line("  ", summary)


def print_tool(tool: Json) -> None:
    line((signature(tool), "bold"))
    if description := description_of(tool).strip():
        print_text(description, indent="  ")
    for key in ("title", "annotations", "inputSchema", "outputSchema"):
        if key in tool:
            indent = 2 if key.endswith("Schema") else None
            print_text(f"{key}: {json.dumps(tool[key], indent=indent, ensure_ascii=False)}", indent="  ")


def print_decisions(decisions: Json) -> None:
    if "access" not in decisions:
        line("  access: allow (the default)")
    for setting, each in decisions.items():
        value = each["value"] if isinstance(each["value"], str) else json.dumps(each["value"])
        line(f"  {setting}: {value} (policy {each['policy']}, `{each['match']}`)")


def print_result(result: Json, stream: TextIO | None = None) -> None:
    blocks = [block for block in content if is_map(block)] if is_list(content := result.get("content")) else []
    for block in blocks:
        part = resource if is_map(resource := block.get("resource")) else block
        if isinstance(text := part.get("text"), str):
            print_text(text, stream=stream)
        elif block.get("type") == "resource_link":
            line(str(block.get("uri")), stream=stream)
        else:
            kind = part.get("mimeType") or block.get("type")
            note(f"A block of {kind} is not shown. --envelope prints the whole result.")
    if not blocks and "structuredContent" in result:
        print_text(json.dumps(result["structuredContent"], indent=2, ensure_ascii=False), stream=stream)
