"""Which service a launch gets. Each is imported only if it is the one."""

from pathlib import Path

from ..bundle import Bundle
from ..core.service import Service


def open_service(*, bundle: Path | Bundle, agent: str | None, server: str | None, cache: Path) -> Service:
    """One wrapped `server`, or else the hub. An `agent` sees only its own servers. A path is re-read as it changes."""
    if server is not None:
        from ..wrap.wrapper import Wrap

        wrap = Wrap(bundle, agent, server, cache)
        if (applied := wrap.fleet.bundle).url:
            _withhold_token(applied)
        return wrap
    from ..hub.hub import Hub

    hub = Hub(bundle, agent, cache)
    if (applied := hub.fleet.bundle).url:
        if agent is not None:
            from .http.relay import Relay

            return Relay(applied, agent, cache)
        _withhold_token(applied)
    return hub


def _withhold_token(bundle: Bundle) -> None:
    """The agent has the shared gateway's token for its relay, and a server is not to inherit it."""
    from .http.tokens import TOKEN_VARIABLE, take_given_token

    if not any(TOKEN_VARIABLE in spec.references for spec in bundle.servers):
        take_given_token()
