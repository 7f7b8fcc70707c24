"""The breakers of one client connection, as the gateway runs them: with its clock, its events and its model."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from ...bundle import Bundle, Rules
from ...core.service import Json, is_array
from ...core.tools import ToolError
from .call_history import Answer, Attempt
from .decisions import Breakers, Settings, Verdict
from .progress import last_edit

_EMBEDDING_PATIENCE = 10


class Tripped(ToolError):
    """The model gets this message in place of a result."""

    def __init__(self, breaker: str, message: str) -> None:
        super().__init__(message)
        self.breaker = breaker


class BreakerSet:
    def __init__(self, on_event: Callable[[Json], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._on_event, self._clock = on_event, clock
        self._breakers = Breakers()
        self._paused_tool: str | None = None
        self._last_edit: object = None
        self._latest: tuple[Bundle, Rules, Settings] | None = None

    def before(self, key: str, definition: Json, arguments: object, bundle: Bundle, rules: Rules) -> Attempt:
        """Raises Tripped. `key` is `server/tool`."""
        if bundle.hooks and "cache" in bundle.hooks and self._breakers.paused is None:
            edit = last_edit(Path(bundle.hooks["cache"]), bundle.manifest)
            self._breakers, self._last_edit = self._breakers if edit == self._last_edit else Breakers(), edit
        attempt = Attempt.of(key, definition, arguments)
        if verdict := self._breakers.before(attempt, self._settings_for(bundle, rules), self._clock()):
            raise self._tripped(verdict, key)
        return attempt

    async def after(self, attempt: Attempt, result: Json, bundle: Bundle, rules: Rules) -> list[Json]:
        """The blocks to add to the result. Raises Tripped. A failure that the model sees belongs here too."""
        if not any(settings := self._settings_for(bundle, rules)):
            return []
        if result.get("resultType") == "input_required":
            self._breakers.withdraw(attempt)
            return []
        answer, now, score = Answer.of(result), self._clock(), None
        if bundle.model and (texts := self._breakers.stagnation.to_compare(attempt, answer, now, settings.stagnation)):
            score = await _similarity(bundle.model, *texts)
        if score is not None:
            self._emit("similarity", "stagnation", attempt.tool, score)
        verdict = self._breakers.after(attempt, answer, settings, now, score)
        if verdict and verdict.stops:
            raise self._tripped(verdict, attempt.tool)
        if verdict is None or not is_array(result.get("content", [])):
            return []
        self._emit("trip", verdict.breaker, attempt.tool, score)
        return [{"type": "text", "text": verdict.message}]

    def resume(self) -> bool:
        """Whether there was a pause to end. The counts start afresh."""
        if (tool := self._paused_tool) is None:
            return False
        self._breakers, self._paused_tool = Breakers(), None
        self._emit("resume", "cycle", tool)
        return True

    def _settings_for(self, bundle: Bundle, rules: Rules) -> Settings:
        if self._latest is None or self._latest[0] is not bundle or self._latest[1] is not rules:
            self._latest = bundle, rules, Settings.of(bundle, rules)
        return self._latest[2]

    def _tripped(self, verdict: Verdict, key: str) -> Tripped:
        self._emit("trip", verdict.breaker, key)
        if self._breakers.paused is not None and self._paused_tool is None:
            self._paused_tool = key
            self._emit("pause", verdict.breaker, key)
        return Tripped(verdict.breaker, verdict.message)

    def _emit(self, kind: str, breaker: str, tool: str, score: float | None = None) -> None:
        event: Json = {"kind": kind, "breaker": breaker, "tool": tool}
        self._on_event(event if score is None else event | {"score": round(score, 4)})


async def _similarity(model: str, old: str, new: str) -> float | None:
    """None if the model is missing, broken or too slow: advice is not worth a failed call."""
    try:
        from ...search.embeddings import embedder

        return await asyncio.wait_for(embedder(model).similarity(old, new), _EMBEDDING_PATIENCE)
    except Exception:
        return None
