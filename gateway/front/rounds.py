"""Input rounds. A modern client is never sent a request, so a call that has a question waits here for the retry."""

import asyncio
import os
from itertools import count

from ..core.service import Json, Service, is_array, is_object, object_at
from ..wire.rpc import INTERNAL_ERROR, INVALID_PARAMS, URL_REQUIRED, RpcError
from .client import FrontCall, FrontClient
from .eras import check_can_ask

METHODS_WITH_ROUNDS = frozenset(("tools/call", "prompts/get", "resources/read"))
PARKED_SECONDS = 15 * 60
MAX_PARKED = 256


class ParkableCall(FrontCall):
    """Runs in a task of its own, which outlives the request that began it."""

    def __init__(self, client: FrontClient, capabilities: Json, service: Service, method: str, params: Json) -> None:
        super().__init__(client, capabilities)
        self.subject = _subject(method, params)
        self._questions: dict[str, tuple[Json, asyncio.Future[Json]]] = {}
        self._keys = count(1)
        self._has_news = asyncio.Event()
        self.task = asyncio.create_task(self._run(service, method, params))
        self.task.add_done_callback(self._finished)

    async def ask(self, method: str, params: Json | None = None) -> Json:
        check_can_ask(method, params, self.capabilities, modern=True)
        if self.task.done():
            raise RpcError(INTERNAL_ERROR, "The call has ended, so its client cannot be asked.")
        key, answer = f"input-{next(self._keys)}", asyncio.Future[Json]()
        self._questions[key] = ({"method": method, "params": params or {}}, answer)
        self._has_news.set()
        try:
            return await answer
        finally:
            del self._questions[key]

    def take_answers(self, responses: Json) -> None:
        for key, (_, answer) in self._questions.items():
            if is_object(response := responses.get(key)) and not answer.done():
                answer.set_result(response)

    async def next_questions(self) -> Json:
        """Empty once the call has ended. A question that got no answer is put again."""
        while not self.task.done():
            if waiting := {key: question for key, (question, answer) in self._questions.items() if not answer.done()}:
                return waiting
            self._has_news.clear()
            await self._has_news.wait()
        return {}

    async def _run(self, service: Service, method: str, params: Json) -> Json:
        while True:
            try:
                return await service.request(method, params, self)
            except RpcError as problem:
                # This error says that the call did not run, and is to be sent again after a visit to some pages.
                pages = problem.data.get("elicitations") if is_object(problem.data) else None
                if problem.code != URL_REQUIRED or not is_array(pages) or not pages or not all(map(is_object, pages)):
                    raise
                for page in pages:
                    if (await self.ask("elicitation/create", {**page, "mode": "url"})).get("action") != "accept":
                        raise

    def _finished(self, task: asyncio.Task[Json]) -> None:
        if not task.cancelled():
            task.exception()  # The client may never return for it, and asyncio would print it.
        self._has_news.set()
        for _, answer in self._questions.values():
            if not answer.done():
                answer.set_exception(RpcError(INTERNAL_ERROR, "The call ended before its client answered."))


class Parking:
    """A state handle is random, good for one retry of the same request, and means nothing outside this object."""

    def __init__(self) -> None:
        # The upstream may be another agentform, whose handles must pass through.
        self._prefix = f"agentform-{os.urandom(6).hex()}-"
        self._parked: dict[str, tuple[ParkableCall, asyncio.TimerHandle]] = {}

    def resume(self, method: str, params: Json) -> ParkableCall | None:
        """The call that this request continues, if its state is ours."""
        state = params.get("requestState")
        if not isinstance(state, str) or not state.startswith(self._prefix):
            return None
        if state not in self._parked or self._parked[state][0].subject != _subject(method, params):
            message = "This `requestState` has expired, was used, or belongs to another request. Start the call anew."
            raise RpcError(INVALID_PARAMS, message)
        call = self._take(state)
        call.take_answers(object_at(params, "inputResponses"))
        return call

    async def run_round(self, call: ParkableCall) -> Json:
        try:
            questions = await call.next_questions()
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        if not questions:
            return call.task.result()
        if len(self._parked) >= MAX_PARKED:
            self._abandon(next(iter(self._parked)))
        state = self._prefix + os.urandom(24).hex()
        self._parked[state] = call, asyncio.get_running_loop().call_later(PARKED_SECONDS, self._abandon, state)
        return {"resultType": "input_required", "inputRequests": questions, "requestState": state}

    def close(self) -> None:
        for state in list(self._parked):
            self._abandon(state)

    def _take(self, state: str) -> ParkableCall:
        call, expiry = self._parked.pop(state)
        expiry.cancel()
        return call

    def _abandon(self, state: str) -> None:
        self._take(state).task.cancel()


def _subject(method: str, params: Json) -> tuple[object, ...]:
    return method, params.get("name"), params.get("uri"), params.get("arguments") or None
