"""Starting servers once, to see how each one does."""

import asyncio
from collections.abc import Callable, Sequence

from ..compiler.commands.declared import Declared, declared_servers
from ..compiler.report.document import REPORT_VERSION
from ..compiler.workspace.host import Options
from ..gateway.bundle import ServerSpec
from ..gateway.core.service import Json
from ..gateway.upstream.survey import Finding, survey
from ..schema.secrets import mask_text

Progress = Callable[[Sequence[str], Sequence[Finding]], None]
"""Gets the servers' names and what is known so far: before they start, and after each one."""


def check_servers(options: Options, names: Sequence[str], progress: Progress, timeout: float | None) -> Json:
    declared = declared_servers(options)
    inactive = declared.inactive
    wanted = list(dict.fromkeys(names or [*declared.source.manifest.servers, *(s.name for s in declared.select([]))]))
    active = [name for name in wanted if name not in inactive]
    specs = declared.select(active) if active else []
    findings = {each.server: each for each in start_servers(declared, specs, progress, timeout)}
    rows = [_row(findings[name]) if name in findings else _skipped(name, inactive[name]) for name in wanted]
    ok = sum(row["state"] == "ok" for row in rows)
    summary = {"ok": ok, "failed": len(findings) - ok, "skipped": len(rows) - len(findings)}
    return {"version": REPORT_VERSION, "profile": declared.profile, "servers": rows, "summary": summary}


def start_servers(
    declared: Declared, specs: list[ServerSpec], progress: Progress, timeout: float | None = None
) -> list[Finding]:
    names, so_far = [spec.name for spec in specs], list[Finding]()

    def note(found: Finding) -> None:
        so_far.append(found)
        progress(names, so_far)

    progress(names, so_far)
    return (
        asyncio.run(survey(declared.bundle, specs, declared.cache, timeout=timeout, on_finding=note)) if specs else []
    )


def _row(found: Finding) -> Json:
    failure = "login" if found.needs_login else "timeout" if found.timed_out else "failed"
    cause = found.problem and _without_name(found.problem, found.server)
    return {
        "name": found.server,
        "state": "ok" if cause is None else failure,
        "era": found.era,
        "tools": len(found.tools) if cause is None else None,
        "start_seconds": found.start_seconds and round(found.start_seconds, 3),
        # A server may also print a secret that it did not get from us.
        "cause": cause and mask_text(cause),
        "stray_output": mask_text(found.stray_output) or None,
    }


def _without_name(problem: str, server: str) -> str:
    text = problem.removeprefix(f"Server '{server}' could not start: ")
    return text[0].upper() + text[1:] if text.startswith(("it ", "the ")) else text


def _skipped(name: str, reason: str) -> Json:
    return _row(Finding(name, reason)) | {"state": "skipped", "cause": reason}
