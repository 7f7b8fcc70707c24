"""One run of `lock`: start the servers, compare their tools with the lock, and write what is accepted."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import count as counting
from typing import Literal

from ..cli.commands.writing import report_recovery
from ..cli.views.terminal import count, note
from ..compiler.apply.session import writing
from ..compiler.apply.transaction import execute
from ..compiler.commands.declared import Declared, declared_servers
from ..compiler.runtime.pinning import (
    ToolChange,
    gone_servers,
    local_servers,
    pin_tools,
    plan_pins,
    tool_changes,
    with_pins,
)
from ..compiler.workspace.host import Options
from ..gateway.bundle import ServerSpec
from ..gateway.catalog.pins import Pins
from ..gateway.upstream.survey import Finding, survey
from ..schema.diagnostics import Diagnostic, error
from ..schema.frozen import frozen
from ..schema.stored.lock import PinnedTools

State = Literal["unchanged", "new", "changed", "gone", "failed", "inactive", "local"]


@frozen
class Verdict:
    server: str
    state: State
    pins: PinnedTools | None = None
    """What the server offers, or where it was not asked, what the lock holds."""
    changes: Sequence[ToolChange] = ()
    accepted: bool = False


@frozen
class Outcome:
    verdicts: list[Verdict]
    failures: list[Diagnostic]
    needs_apply: bool
    """The runtime checks tools, and learns of new pins only by an apply."""

    @property
    def accepted(self) -> list[Verdict]:
        return [each for each in self.verdicts if each.accepted]

    @property
    def pending(self) -> list[Verdict]:
        return [each for each in self.verdicts if each.state in ("new", "changed", "gone") and not each.accepted]


def run_lock(options: Options, names: Sequence[str], *, check: bool, update: bool) -> Outcome:
    declared = declared_servers(options)
    source, lock = declared.source, declared.workspace.lock_section
    declared = replace(declared, bundle=with_pins(declared.bundle, source, declared.workspace))
    chosen, private = declared.select(names), local_servers(source)
    specs = [spec for spec in chosen if spec.name not in private]
    findings, pins = _start(declared, specs), Pins(declared.bundle)

    verdicts = [Verdict(spec.name, "local") for spec in chosen if spec.name in private]
    verdicts += [_judge(pins, *each, lock.servers.get(each[0].name)) for each in zip(specs, findings, strict=True)]
    if not names:
        gone, seen = gone_servers(source, declared.bundle, lock), {each.server for each in verdicts}
        verdicts += [
            Verdict(name, "gone" if name in gone else "inactive", kept)
            for name, kept in lock.servers.items()
            if name not in seen
        ]
    accepts = () if check else ("new", "gone", "changed") if update else ("new", "gone")
    verdicts = [replace(each, accepted=each.state in accepts) for each in sorted(verdicts, key=lambda v: v.server)]
    failures = [_failure(declared, each) for each in findings if each.problem is not None]
    outcome = Outcome(verdicts, failures, declared.bundle.pins != "off")
    if outcome.accepted:
        _write(options, outcome.accepted)
    return outcome


def _start(declared: Declared, specs: list[ServerSpec]) -> list[Finding]:
    if not specs:
        return []
    note((f"Starting {count(len(specs), 'server')}...", "dim"))
    done = counting(1)

    def progress(finding: Finding) -> None:
        result = count(len(finding.tools), "tool") if finding.problem is None else "failed"
        note((f"[{next(done)}/{len(specs)}] {finding.server}: {result}", "dim"))

    return asyncio.run(survey(declared.bundle, specs, declared.cache, on_finding=progress))


def _judge(pins: Pins, spec: ServerSpec, finding: Finding, pinned: PinnedTools | None) -> Verdict:
    if finding.problem is not None:
        return Verdict(spec.name, "failed", pinned)
    offered = pin_tools([pins.portable(spec, tool) for tool in finding.tools])
    changes = tool_changes(pinned or PinnedTools(), offered)
    return Verdict(spec.name, "new" if pinned is None else "changed" if changes else "unchanged", offered, changes)


def _failure(declared: Declared, finding: Finding) -> Diagnostic:
    name = finding.server
    kept = " Its pins are kept." if name in declared.workspace.lock_section.servers else ""
    message = f"the tools of {name} are not known: {' '.join(str(finding.problem).split())}"
    remedy = f"Mend the server or its entry, and run this again.{kept}"
    return error("server-failed", message, remedy, declared.source.locate("servers", name))


def _write(options: Options, accepted: list[Verdict]) -> None:
    pins = {each.server: each.pins for each in accepted if each.state != "gone" and each.pins is not None}
    dropped = [each.server for each in accepted if each.state == "gone"]
    with writing(options, lambda: plan_pins(options, pins, dropped), report_recovery) as plan:
        if plan.has_changes:
            execute(plan)
