"""One run of `lock`: start the servers, compare their tools with the lock, and write what is accepted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from ..compiler.commands.declared import Declared, declared_servers
from ..compiler.engine.bookkeeping import plan_settlement
from ..compiler.runtime.pinning import (
    ToolChange,
    gone_servers,
    local_servers,
    pin_tools,
    plan_pins,
    tool_changes,
    with_pins,
)
from ..compiler.workspace.git.lock_merge import Side
from ..compiler.workspace.host import Options
from ..gateway.bundle import ServerSpec
from ..gateway.catalog.pins import Pins
from ..gateway.upstream.survey import Finding
from ..schema.diagnostics import Diagnostic, error
from ..schema.frozen import frozen
from ..schema.stored.lock import PinnedTools
from .health import Progress, start_servers
from .writing import Listener, carry_out

State = Literal["unchanged", "new", "changed", "gone", "failed", "inactive", "local"]


@frozen
class ServerPins:
    server: str
    state: State
    pins: PinnedTools | None = None
    """What the server offers, or where it was not asked, what the lock holds."""
    changes: Sequence[ToolChange] = ()
    accepted: bool = False


@frozen
class LockRun:
    verdicts: list[ServerPins]
    failures: list[Diagnostic]
    needs_apply: bool
    """The runtime checks tools, and learns of new pins only by an apply."""

    @property
    def accepted(self) -> list[ServerPins]:
        return [each for each in self.verdicts if each.accepted]

    @property
    def pending(self) -> list[ServerPins]:
        return [each for each in self.verdicts if each.state in ("new", "changed", "gone") and not each.accepted]


def settle(options: Options, listener: Listener, choices: Mapping[str, Side]) -> None:
    """Chooses a side where both sides of a merge changed the same row."""
    carry_out(options, listener, lambda: plan_settlement(options, choices))


def pin(
    options: Options, listener: Listener, progress: Progress, names: Sequence[str], *, check: bool, update: bool
) -> LockRun:
    declared = declared_servers(options)
    source, lock = declared.source, declared.workspace.lock_section
    declared = replace(declared, bundle=with_pins(declared.bundle, source, declared.workspace))
    chosen, private = declared.select(names), local_servers(source)
    specs = [spec for spec in chosen if spec.name not in private]
    findings, pins = start_servers(declared, specs, progress), Pins(declared.bundle)

    verdicts = [ServerPins(spec.name, "local") for spec in chosen if spec.name in private]
    verdicts += [_judge(pins, *each, lock.servers.get(each[0].name)) for each in zip(specs, findings, strict=True)]
    if not names:
        gone, seen = gone_servers(source, declared.bundle, lock), {each.server for each in verdicts}
        verdicts += [
            ServerPins(name, "gone" if name in gone else "inactive", kept)
            for name, kept in lock.servers.items()
            if name not in seen
        ]
    accepts = () if check else ("new", "gone", "changed") if update else ("new", "gone")
    verdicts = [replace(each, accepted=each.state in accepts) for each in sorted(verdicts, key=lambda v: v.server)]
    failures = [_failure(declared, each) for each in findings if each.problem is not None]
    outcome = LockRun(verdicts, failures, declared.bundle.pins != "off")
    if outcome.accepted:
        kept = {each.server: each.pins for each in outcome.accepted if each.state != "gone" and each.pins is not None}
        dropped = [each.server for each in outcome.accepted if each.state == "gone"]
        carry_out(options, listener, lambda: plan_pins(options, kept, dropped))
    return outcome


def _judge(pins: Pins, spec: ServerSpec, finding: Finding, pinned: PinnedTools | None) -> ServerPins:
    if finding.problem is not None:
        return ServerPins(spec.name, "failed", pinned)
    offered = pin_tools([pins.portable(spec, tool) for tool in finding.tools])
    changes = tool_changes(pinned or PinnedTools(), offered)
    return ServerPins(spec.name, "new" if pinned is None else "changed" if changes else "unchanged", offered, changes)


def _failure(declared: Declared, finding: Finding) -> Diagnostic:
    name = finding.server
    kept = " Its pins are kept." if name in declared.workspace.lock_section.servers else ""
    message = f"the tools of {name} are not known: {' '.join(str(finding.problem).split())}"
    remedy = f"`agentform health {name}` says more. Correct its entry, and run this again.{kept}"
    return error("server-failed", message, remedy, declared.source.locate("servers", name))
