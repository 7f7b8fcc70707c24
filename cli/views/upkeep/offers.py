"""What a registry or a repository offers, and the questions that adding it takes."""

import re
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from ....api.upkeep.published import Translation, forms
from ....api.upkeep.registry import Entry, Input
from ....compiler.kinds.skills.skill import Found
from ....schema.diagnostics import Refusal, error, warning
from ....schema.secrets import mask_text
from ....schema.stored.lock import visible
from ..terminal import aligned, clipped, confirm, has_terminal, line, note, print_diagnostics, print_document


def print_found(entries: Sequence[Entry], gaps: Sequence[str], limit: int, as_json: bool) -> None:
    warnings = [warning("registry", f"the list is not whole: {gap}", "Search for a longer word.") for gap in gaps]
    if as_json:
        about = {"name", "version", "description"}
        rows = [e.server.model_dump(include=about) | {"status": e.status, "via": [*forms(e)]} for e in entries[:limit]]
        print_document(warnings, servers=rows, total=len(entries))
        return
    for each in entries[:limit]:
        about = f"  {each.server.version}  {', '.join(forms(each)) or 'no form that agentform can start'}"
        line(
            (visible(each.server.name), "bold"), visible(about), ("  deprecated" * (each.status != "active"), "yellow")
        )
        line((f"  {visible(clipped(each.server.description, 110))}", "dim"))
    print_diagnostics(warnings)
    if not entries:
        note("No server has that in its name. The registry does not search descriptions.")
        return
    more = f"{len(entries) - limit} more; --limit shows them. " * (len(entries) > limit)
    note(f"{more}To add one: agentform server add NAME --from-registry ID")


def ask_input(name: str, each: Input) -> str | None:
    if not has_terminal():
        return None
    if each.description:
        note((visible(clipped(each.description, 300)), "dim"))
    return _answer(name + (f" ({', '.join(each.choices)})" if each.choices else "")) or None


def review_published(translation: Translation, *, asks: bool) -> dict[str, Any]:
    """The publisher chooses the command and its options, so they are shown first."""
    settings = translation.settings
    print_diagnostics(translation.warnings)
    launch = settings.get("url") or shlex.join([settings["command"], *settings["args"]])
    note((visible(settings["from_registry"]), "bold"), " is at" if "url" in settings else " runs")
    note(f"  {visible(mask_text(launch))}")
    for name, value in {**settings.get("env", {}), **settings.get("headers", {})}.items():
        note(f"  {visible(mask_text(f'{name}={value}'))}")
    if translation.optional:
        note((visible(f"Optional, and left out: {', '.join(translation.optional)}. --input gives one."), "dim"))
    if translation.secrets:
        note(
            visible(f"Set {', '.join(dict.fromkeys(translation.secrets))} in the environment that starts your agents.")
        )
    if asks and has_terminal():
        confirm("Add it?", instead="Pass --yes.")
    return settings


def choose_skills(found: Sequence[Found]) -> list[str]:
    names = [each.name for each in found]
    if len(found) == 1 or not has_terminal():
        return names
    for cells in aligned([[str(n), each.name, clipped(each.description, 70)] for n, each in enumerate(found, 1)]):
        note(visible("  ".join(cells)))
    words: list[str] = re.findall(r"[^\s,]+", _answer("Which? (numbers or names, or `all`)"))
    if not words:
        raise Refusal(error("unconfirmed", "cancelled; nothing was changed", "Choose at least one skill."))
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    return names if words == ["all"] else [by_number.get(word, word) for word in words]


def _answer(question: str) -> str:
    note(visible(f"{question}:"))
    return sys.stdin.readline().strip()
