"""The probe of one server, stage by stage. Faults come last, so that they cannot touch any other figure."""

import asyncio
import statistics
from itertools import cycle, islice
from pathlib import Path
from random import Random
from time import monotonic

from ..bundle import Bundle, ServerSpec, rules_for
from ..core.service import Json
from ..upstream.failure import UpstreamError
from ..wire.rpc import RpcError
from .evidence import Level, Observations, PickedTool
from .faults import faults_for, recover_from
from .places import Places
from .schemas import InputSchema, properties_of
from .settings import CannotProbe, Settings, choose, only_reads
from .subject import LISTING, Attempt, OutOfTime, ProbedServer
from .values import candidates, cases

_MOST_LOSSES = 3
"""Crashes and timeouts in one stage. Each costs a restart, and more would tell nothing new."""
_CALLS_AT_A_LEVEL, _SECONDS_AT_A_LEVEL = 32, 1.0


async def gather_evidence(spec: ServerSpec, bundle: Bundle, cache: Path, settings: Settings) -> Observations:
    """Raises CannotProbe. The server has stopped on return."""
    subject = ProbedServer(spec, bundle, cache, settings)
    run = _Run(subject, settings, Places(spec, cache))
    try:
        await run.all_stages()
    except OutOfTime:
        run.seen.cut_short = f"The time limit of {settings.thresholds.time_limit:g} s was reached."
    except UpstreamError as problem:
        run.seen.cut_short = subject.quote(problem.message)
    finally:
        await subject.stop()
    run.seen.calls_made, run.seen.mask = subject.calls_made, subject.mask
    return run.seen


class _Run:
    def __init__(self, subject: ProbedServer, settings: Settings, places: Places) -> None:
        self.seen, self._places = Observations(), places
        self._subject, self._settings, self._limits = subject, settings, settings.thresholds

    async def all_stages(self) -> None:
        if (tools := await self._start()) is None:
            return
        server, policies = self._subject.spec.name, self._subject.bundle.policies
        chosen, self.seen.left_alone = choose(tools, server, policies, self._settings)
        for tool in chosen:
            reads = only_reads(tool, rules_for(policies, server, tool["name"]))
            target = PickedTool(tool["name"], InputSchema(tool.get("inputSchema")), reads)
            self.seen.targets.append(target)
            await self._find_arguments(target)
        stages = {"timed": self._time, "cases": self._try_cases, "load": self._load, "faults": self._inject_faults}
        for name, stage in stages.items():
            await stage()
            self.seen.finished.add(name)

    async def _start(self) -> list[Json] | None:
        subject, began = self._subject, monotonic()
        try:
            info = (await subject.connect(None))["serverInfo"]
            self.seen.about = {
                "name": subject.quote(str(info.get("name"))),
                "version": subject.quote(str(info.get("version"))),
                "era": subject.status()["era"],
                "start_ms": round((monotonic() - began) * 1000, 3),
            }
            tools = await subject.list_all(LISTING, None)
        except (UpstreamError, RpcError) as problem:
            self.seen.start_problem = subject.quote(problem.message)
            return None
        # A first start may include a download.
        subject.deadline = monotonic() + self._limits.time_limit
        return tools

    async def _find_arguments(self, target: PickedTool) -> None:
        """These calls also warm the tool up, and are not timed."""
        given = self._settings.arguments
        if given is not None and target.schema.admits(given) is False:
            message = f"--args does not satisfy the input schema of `{target.name}`"
            raise CannotProbe("bad-arguments", message, "Correct it, or leave it out to have arguments made up.")
        places = self._places if target.only_reads else None
        tries = candidates(target.schema, self._random(target.name), places) if given is None else [given]
        if not tries:
            target.set_aside = "No arguments could be made up that satisfy its schema."
            return
        outcomes: list[Attempt] = []
        for arguments in tries:
            outcomes.append(outcome := await self._call(target.name, arguments))
            self.seen.trials.append(outcome)
            target.arguments, target.works = arguments, outcome.kind == "ok"
            if outcome.kind in ("ok", "crash", "timeout"):
                return
        target.arguments = tries[0]
        if given is None and (tries[0] or properties_of(target.schema.flat(target.schema.root))):
            target.set_aside = f"It refused the arguments that were made up: {outcomes[0].detail}"

    async def _time(self) -> None:
        targets = [each for each in self.seen.targets if not each.set_aside]
        order = list(islice(cycle(targets), self._limits.calls))
        self._random("order").shuffle(order)
        # Half the time is kept for the other stages.
        until = monotonic() + self._limits.time_limit / 2
        for target in order:
            self.seen.timed.append(outcome := await self._call(target.name, target.arguments))
            target.works |= outcome.kind == "ok"
            if monotonic() > until or _losses(self.seen.timed) >= _MOST_LOSSES:
                return

    async def _try_cases(self) -> None:
        outcomes: list[Attempt] = []
        for target in self.seen.targets:
            for case in cases(target.schema, target.arguments):
                outcomes.append(outcome := await self._call(target.name, case.arguments))
                self.seen.cases.append((target, case, outcome))
                if _losses(outcomes) >= _MOST_LOSSES:
                    return

    async def _load(self) -> None:
        if (target := self._steadiest(self.seen.targets)) is None:
            return
        most = self._limits.concurrency
        for width in sorted({min(2**power, most) for power in range(most.bit_length() + 1)}):
            level = await self._level(target, width)
            self.seen.levels.append(level)
            if any(each.kind in ("crash", "timeout", "throttled") for each in level.outcomes):
                await self._subject.start_afresh()
                return

    async def _level(self, target: PickedTool, width: int) -> Level:
        await self._subject.held_session()
        outcomes: list[Attempt] = []
        turns = iter(range(max(_CALLS_AT_A_LEVEL, 4 * width, self._limits.min_samples)))
        # A slow tool gets fewer calls, but the widest level still has enough to be judged.
        least = max(2 * width, self._limits.min_samples if width == self._limits.concurrency else 0)
        began = monotonic()

        async def work() -> None:
            for turn in turns:
                if _losses(outcomes) or (turn >= least and monotonic() - began > _SECONDS_AT_A_LEVEL):
                    return
                outcomes.append(await self._subject.call(target.name, target.arguments))

        for ending in await asyncio.gather(*(work() for _ in range(width)), return_exceptions=True):
            if ending is not None:
                raise ending
        return Level(width, monotonic() - began, outcomes)

    async def _inject_faults(self) -> None:
        # A write that is cut off could leave the data half changed.
        target = self._steadiest([each for each in self.seen.targets if each.only_reads])
        tool, arguments = (target.name, target.arguments) if target else (LISTING, {})
        usual = statistics.median([each.seconds for each in self.seen.timed if each.tool == tool] or [0.01])
        for fault in faults_for(self._subject, self._random("faults")):
            self.seen.recoveries.append(await recover_from(fault, self._subject, tool, arguments, usual))

    async def _call(self, tool: str, arguments: Json) -> Attempt:
        outcome = await self._subject.call(tool, arguments)
        if outcome.kind == "timeout":
            # If it is stuck, the next call is not to blame.
            await self._subject.start_afresh()
        return outcome

    def _steadiest(self, targets: list[PickedTool]) -> PickedTool | None:
        def failures(target: PickedTool) -> int:
            return sum(each.kind != "ok" for each in self.seen.timed if each.tool == target.name)

        return min((each for each in targets if each.works), key=failures, default=None)

    def _random(self, purpose: str) -> Random:
        return Random(f"{self._settings.seed} {purpose}")


def _losses(outcomes: list[Attempt]) -> int:
    return sum(each.kind in ("crash", "timeout") for each in outcomes)
