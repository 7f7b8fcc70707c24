"""The seam between a front, which speaks one protocol era to a client, and a service, which answers it.

Between them messages are plain dicts in a neutral form: that of the `initialize` era, without the stateless
revision's own `_meta` keys. A result may carry that revision's fields (`resultType`, `ttlMs`, `cacheScope`); the front
drops or completes them. When both client and upstream are modern, `input_required` results pass through, and so do
the `inputResponses` and `requestState` of the retry. In every other pairing a server's question goes through `ask`.
"""

from typing import Any, Protocol, TypeGuard

Json = dict[str, Any]

WANTS_HANDSHAKE = "wantsHandshake"
"""If what a service says of itself holds this, discovery offers only the versions that begin with `initialize`."""


class Client(Protocol):
    """One connected client."""

    @property
    def modern(self) -> bool: ...

    @property
    def capabilities(self) -> Json: ...

    @property
    def info(self) -> Json: ...

    def notify(self, method: str, params: Json | None = None) -> None:
        """A notification that belongs to no call, such as a list change. The front drops what was not asked for."""
        ...

    async def ask(self, method: str, params: Json | None = None) -> Json:
        """A server's request that belongs to no call. Raises RpcError if this client cannot be asked."""
        ...


class Call(Protocol):
    """One request of a client, while it runs. Cancelling it cancels the task that serves it."""

    @property
    def client(self) -> Client: ...

    @property
    def log_level(self) -> str | None: ...

    def notify(self, method: str, params: Json | None = None) -> None:
        """Progress, under the token that the client gave, or a log message."""
        ...

    async def ask(self, method: str, params: Json | None = None) -> Json:
        """Elicitation, sampling or roots. Raises RpcError if the client declared no such capability."""
        ...


class Service(Protocol):
    async def open(self, client: Client) -> Json:
        """Start serving a client, before its first request. Returns `capabilities`, `serverInfo`, `instructions`."""
        ...

    async def request(self, method: str, params: Json, call: Call) -> Json:
        """Any request but `initialize`, `ping`, `server/discover` and `subscriptions/listen`. Raises RpcError."""
        ...

    def notified(self, method: str, params: Json, client: Client) -> None:
        """A client's notification, such as changed roots."""
        ...

    def leave(self, client: Client) -> None: ...

    async def close(self) -> None:
        """Stop every child."""
        ...


def is_object(value: object) -> TypeGuard[Json]:
    return isinstance(value, dict)


def is_array(value: object) -> TypeGuard[list[Any]]:
    return isinstance(value, list)


def object_at(holder: Json, key: str) -> Json:
    return value if is_object(value := holder.get(key)) else {}


def array_at(holder: Json, key: str) -> list[Any]:
    return value if is_array(value := holder.get(key)) else []


class BackgroundCall:
    """A request of our own on a client's behalf, which may outlast the call that caused it."""

    log_level: str | None = None

    def __init__(self, client: Client) -> None:
        self.client = client

    def notify(self, method: str, params: Json | None = None) -> None:
        """Nobody asked for its progress."""

    async def ask(self, method: str, params: Json | None = None) -> Json:
        return await self.client.ask(method, params)
