"""The breakers' decisions for one client: values and a clock reading go in, and a verdict comes out.

Nothing here reads a clock, waits or reports, so a gateway and a replay of recorded runs get the same verdicts.
"""

import math
from collections import deque
from typing import NamedTuple

from ...bundle import DEFAULT_BREAKERS, REPEAT_KEY, Bundle, Rules
from ...core.service import Json
from .call_history import Answer, Attempt, PastCall, is_echo, stuck_round
from .effects import only_reads
from .stagnation import StagnationWatch
from .stuck_text import Sample

_HISTORY = 64
"""Steps kept, unless a setting needs more. A result that is overtaken by more calls than this counts for no loop."""
_UNTIL_RESUMED = (
    "All tool calls on this connection are paused. Stop, and tell the user what you were trying to do. "
    "Calls work again once a person runs `agentform resume` or presses the resume key in `agentform dashboard`."
)


class Settings(NamedTuple):
    """For one tool. A breaker that is off has None."""

    echo: Json | None
    cycle: Json | None
    stagnation: Json | None

    @classmethod
    def of(cls, bundle: Bundle, rules: Rules) -> "Settings":
        return cls(*(_settings(name, getattr(rules, name), bundle) for name in cls._fields))


class Verdict(NamedTuple):
    breaker: str
    message: str
    stops: bool
    """The message takes the place of the result. Otherwise it is added to it."""


class Breakers:
    def __init__(self, *, can_mark_repeats: bool = True) -> None:
        self._can_mark_repeats = can_mark_repeats
        """An agent's own tools refuse an argument that they do not know."""
        self.paused: str | None = None
        """Why, while it is paused. It names tools only."""
        self.stagnation = StagnationWatch()
        self._steps: deque[PastCall] = deque(maxlen=_HISTORY)
        self._cycle_tripped = False

    def before(self, attempt: Attempt, settings: Settings, now: float) -> Verdict | None:
        """A verdict means that the call must not run. One that only reads always may: its result is judged."""
        if self.paused is not None:
            return _stop("cycle", f"{attempt.tool} was not called. {self.paused} {_UNTIL_RESUMED}")
        is_meant = attempt.repeat is not None and attempt.repeat not in self._used_repeats(attempt)
        # Some models fill in every listed argument, and a first call repeats nothing.
        is_meant = is_meant and any(step.call == attempt.call for step in self._steps)
        loop = None if is_meant else self._loop(attempt, settings, now)
        if loop and not only_reads(attempt.tool, attempt.definition, attempt.arguments):
            return self._stopped(attempt, loop, settings, now, "was not called")
        if not loop:
            self._cycle_tripped = False
        may_cycle = settings.cycle is not None
        self._steps.append(PastCall(attempt.tool, attempt.call, now, now, may_cycle, loop, attempt.repeat, is_meant))
        return None

    def after(
        self, attempt: Attempt, answer: Answer, settings: Settings, now: float, similarity: float | None = None
    ) -> Verdict | None:
        """`similarity` is that of the texts that `stagnation.to_compare` names, where a model has measured it."""
        if step := self._running(attempt):
            if step.loop and answer.fingerprint == self._latest_result(attempt):
                self._steps.remove(step)
                return self._stopped(attempt, step.loop, settings, now, "was called, and its result has not changed")
            if step.loop:
                self._cycle_tripped = False
            step.result, step.ended = answer.fingerprint, now
        if not settings.stagnation or (step and step.is_meant):
            return None
        started = step.started if step else now
        finding = self.stagnation.observe(Sample.of(attempt, answer), started, now, settings.stagnation, similarity)
        if finding is None:
            return None
        notice = (
            f"[agentform stagnation breaker] {finding} This call did run, and this is its result. More of the same is "
            "unlikely to help: deal with the cause, use another tool, or tell the user what is in the way. If you are "
            "waiting for a change, wait longer between calls."
        )
        return Verdict("stagnation", notice, stops=False)

    def withdraw(self, attempt: Attempt) -> None:
        """The server asked for input. The client will send the same call again with it, and that is no repeat."""
        if step := self._running(attempt):
            self._steps.remove(step)

    def _loop(self, attempt: Attempt, settings: Settings, now: float) -> tuple[str, str] | None:
        """The breaker that this call would trip, and what it has seen."""
        if echo := settings.echo:
            self._keep(repeats := echo["repeats"])
            if is_echo(self._steps, attempt.call, now, repeats, echo["reset_after"]):
                times = "once" if repeats <= 2 else f"{repeats - 1} times in a row, with the same result"
                return "echo", f"You have just called it with these same arguments {times}."
        if cycle := settings.cycle:
            self._keep(cycle["window"])
            steps = stuck_round(self._steps, attempt.call, now, cycle["window"], cycle["reset_after"])
            # Once tripped, the whole round is stopped, or a client would just carry on with its next call.
            if steps and (steps[0].call == attempt.call or self._cycle_tripped):
                calls = " -> ".join(step.tool for step in steps)
                return "cycle", f"The calls {calls} ran twice with the same arguments and results."
        return None

    def _stopped(self, attempt: Attempt, loop: tuple[str, str], settings: Settings, now: float, fate: str) -> Verdict:
        breaker, seen = loop
        own: Json = getattr(settings, breaker) or DEFAULT_BREAKERS[breaker]
        opening = f"{attempt.tool} {fate}. {seen}"
        self._cycle_tripped |= breaker == "cycle"
        if own.get("action") == "pause":
            self.paused = seen
            return _stop(breaker, f"{opening} {_UNTIL_RESUMED}")
        used = self._used_repeats(attempt)
        number = 1 + max((int(each) for each in used if each.isdecimal() and len(each) < 10), default=0)
        wait = max(math.ceil(self._steps[-1].ended + own["reset_after"] - now), 1)
        other = "Any other call" if breaker == "echo" else "Any call outside this cycle"
        polling = "" if fate == "was not called" else " If you are polling, call again later: a change gets through."
        marking = (
            f' To repeat it on purpose, add "{REPEAT_KEY}": {number} to its arguments, and count up for each further '
            "repeat; the tool does not see that."
        ) * self._can_mark_repeats
        return _stop(
            breaker,
            f"{opening} Use what you have, try another way, or tell the user what is in the way.{polling}{marking} "
            f"{other} {'also ' * self._can_mark_repeats}lifts this stop, and so does waiting {wait} s.",
        )

    def _used_repeats(self, attempt: Attempt) -> set[str]:
        """Each is good for one call, so that resending a deliberate repeat blindly is a loop like any other."""
        return {step.repeat for step in self._steps if step.call == attempt.call and step.repeat is not None}

    def _latest_result(self, attempt: Attempt) -> bytes | None:
        ended = [step for step in reversed(self._steps) if step.call == attempt.call and step.result is not None]
        return max(ended, key=lambda step: step.ended).result if ended else None

    def _running(self, attempt: Attempt) -> PastCall | None:
        """The newest, since an older one may have been cancelled."""
        call = attempt.call
        for step in reversed(self._steps):
            if step.call == call and step.result is None and step.repeat == attempt.repeat:
                return step
        return None

    def _keep(self, count: int) -> None:
        # One more, for the step of a reading call that may yet be taken back.
        if count >= (self._steps.maxlen or 0):
            self._steps = deque(self._steps, maxlen=count + 1)


def _stop(breaker: str, reason: str) -> Verdict:
    return Verdict(breaker, f"[agentform {breaker} breaker] {reason}", stops=True)


def _settings(breaker: str, override: Json | bool | None, bundle: Bundle) -> Json | None:
    if override is False or (override is None and breaker not in bundle.breakers):
        return None
    settings = DEFAULT_BREAKERS[breaker] | bundle.breakers.get(breaker, {})
    return settings | override if isinstance(override, dict) else settings
