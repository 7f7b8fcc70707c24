"""The circuit breakers of one client connection: which are on for a call, and what they tell the model."""

import math
import time
from collections import deque
from collections.abc import Callable

from ...bundle import DEFAULT_BREAKERS, Bundle, Rules
from ...core.service import Json, is_array
from ...core.tools import ToolError
from .call_history import Answer, PastCall, canonical, is_echo, stuck_round
from .stagnation import StagnationWatch
from .stuck_text import Sample

_HISTORY = 64
"""Steps kept, unless a setting needs more. A result that is overtaken by more calls than this counts for no loop."""
_UNTIL_RESUMED = (
    "All tool calls on this connection are paused. Stop, and tell the user what you were trying to do. "
    "Calls work again once a person runs `agentform resume` or presses the resume key in `agentform dashboard`."
)


class Tripped(ToolError):
    """The call must not reach the server."""

    def __init__(self, breaker: str, message: str) -> None:
        super().__init__(message)
        self.breaker = breaker


class BreakerSet:
    def __init__(self, on_event: Callable[[Json], None], clock: Callable[[], float] = time.monotonic) -> None:
        self.paused: str | None = None
        """Why, while it is paused. It names tools only."""
        self._on_event, self._clock = on_event, clock
        self._steps: deque[PastCall] = deque(maxlen=_HISTORY)
        self._cycle_tripped = False
        self._paused_tool = ""
        self._latest: tuple[Bundle, Rules, list[Json | None]] | None = None
        self._stagnation = StagnationWatch(lambda tool, score: self._emit("similarity", "stagnation", tool, score))

    def before(self, key: str, arguments: object, bundle: Bundle, rules: Rules) -> None:
        """Raises Tripped. `key` is `server/tool`."""
        if self.paused is not None:
            raise self._trip("cycle", key, f"{self.paused} {_UNTIL_RESUMED}")
        echo, cycle, _ = self._settings_for(bundle, rules)
        now = self._clock()
        # A call with both off is still "another call" to the rest, but its arguments need no reading.
        call = hash((key, canonical(arguments))) if echo or cycle else hash(key)
        if echo:
            self._check_echo(key, call, now, echo)
        if cycle:
            self._check_cycle(key, call, now, cycle)
        self._cycle_tripped = False
        self._steps.append(PastCall(key, call, now, now, may_cycle=cycle is not None))

    async def after(self, key: str, arguments: object, result: Json, bundle: Bundle, rules: Rules) -> Json:
        """The result, or a copy with a notice. A failure that the model sees as a result belongs here too."""
        echo, cycle, stagnation = self._settings_for(bundle, rules)
        stops_loops = echo or cycle
        if not (stagnation or stops_loops):
            return result
        written, now = canonical(arguments), self._clock()
        call = hash((key, written))
        step = self._running(call if stops_loops else hash(key))
        if result.get("resultType") == "input_required":
            # The client will send the same call again with its answers, and that is no repeat.
            if step is not None:
                self._steps.remove(step)
            return result
        answer = Answer.of(result)
        if step is not None:
            step.result, step.ended = answer.fingerprint, now
        if not stagnation:
            return result
        sample, started = Sample.of(key, call, written, answer), step.started if step else now
        run, score = await self._stagnation.observe(sample, started, now, stagnation, bundle.model)
        if run < stagnation["repeats"] or not is_array(content := result.get("content", [])):
            return result
        self._emit("trip", "stagnation", key, score)
        notice = (
            f"[agentform stagnation breaker] The last {run} results of {key} show no progress. This call did run, "
            "and this is its result. More of the same is unlikely to help: deal with the cause, use another tool, "
            "or tell the user what is in the way. If you are waiting for a change, wait longer between calls."
        )
        return {**result, "content": [*content, {"type": "text", "text": notice}]}

    def resume(self) -> bool:
        """Whether there was a pause to end. The counts start afresh."""
        if self.paused is None:
            return False
        self.paused = None
        self._steps.clear()
        self._stagnation.forget()
        self._emit("resume", "cycle", self._paused_tool)
        return True

    def _settings_for(self, bundle: Bundle, rules: Rules) -> list[Json | None]:
        if self._latest is None or self._latest[0] is not bundle or self._latest[1] is not rules:
            settings = [_settings(name, getattr(rules, name), bundle) for name in ("echo", "cycle", "stagnation")]
            self._latest = bundle, rules, settings
        return self._latest[2]

    def _check_echo(self, key: str, call: int, now: float, settings: Json) -> None:
        repeats, reset_after = settings["repeats"], settings["reset_after"]
        self._keep(repeats)
        if is_echo(self._steps, call, now, repeats, reset_after):
            times = "once" if repeats <= 2 else f"{repeats - 1} times in a row, with the same result"
            raise self._trip(
                "echo",
                key,
                f"You have just called it with these same arguments {times}. Use that result, change the arguments, "
                f"or try another way. A changed result, any other call, or a pause of {reset_after:g} s resets the "
                f"count: if you are polling, call again in {self._wait(now, reset_after)} s.",
            )

    def _check_cycle(self, key: str, call: int, now: float, settings: Json) -> None:
        self._keep(settings["window"])
        steps = stuck_round(self._steps, call, now, settings["window"], settings["reset_after"])
        # Once tripped, the whole round is stopped, or a client would just carry on with its next call.
        if not steps or not (steps[0].call == call or self._cycle_tripped):
            return
        self._cycle_tripped = True
        loop = f"The calls {' -> '.join(step.tool for step in steps)} ran twice with the same arguments and results."
        if settings["action"] == "pause":
            self.paused, self._paused_tool = loop, key
            tripped = self._trip("cycle", key, f"{loop} {_UNTIL_RESUMED}")
            self._emit("pause", "cycle", key)
            raise tripped
        raise self._trip(
            "cycle",
            key,
            f"{loop} Use those results, try another way, or tell the user what is in the way. Any call outside this "
            f"cycle lifts the block, and so does waiting {self._wait(now, settings['reset_after'])} s.",
        )

    def _running(self, call: int) -> PastCall | None:
        """The newest, since an older one may have been cancelled."""
        for step in reversed(self._steps):
            if step.call == call and step.result is None:
                return step
        return None

    def _keep(self, count: int) -> None:
        if count > (self._steps.maxlen or 0):
            self._steps = deque(self._steps, maxlen=count)

    def _wait(self, now: float, reset_after: float) -> int:
        return math.ceil(self._steps[-1].ended + reset_after - now)

    def _trip(self, breaker: str, key: str, reason: str) -> Tripped:
        self._emit("trip", breaker, key)
        return Tripped(breaker, f"[agentform {breaker} breaker] {key} was not called. {reason}")

    def _emit(self, kind: str, breaker: str, tool: str, score: float | None = None) -> None:
        event: Json = {"kind": kind, "breaker": breaker, "tool": tool}
        self._on_event(event if score is None else event | {"score": round(score, 4)})


def _settings(breaker: str, override: Json | bool | None, bundle: Bundle) -> Json | None:
    """None where it is off."""
    if override is False or (override is None and breaker not in bundle.breakers):
        return None
    settings = DEFAULT_BREAKERS[breaker] | bundle.breakers.get(breaker, {})
    return settings | override if isinstance(override, dict) else settings
