"""An agent's launch where a shared gateway is set up: it only relays, since the policies apply over there."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from ...bundle import Bundle, ServerSpec, as_template, fingerprint
from ...core.service import Call, Client, Json
from ...core.tools import error_result
from ...hub.showing import wants_handshake
from ...upstream.failure import UpstreamError
from ...wire.rpc import INTERNAL_ERROR, RpcError
from ...wrap.wrapper import Wrap
from .tokens import CLIENT_HEADER, TOKEN_VARIABLE, take_given_token, token_for

_CLIENT_VARIABLE = "AGENTFORM_CLIENT"


def _client_name(bundle: Bundle, cache: Path) -> str:
    """PERSON/RUN: what searches learn goes by the first part, and so outlasts the run."""
    run = os.urandom(16).hex()
    with contextlib.suppress(OSError):
        person = token_for(Path(bundle.tokens or cache / "tokens"), ".person")
        return f"{fingerprint([person, bundle.url])[:32]}/{run}"
    return run


class Relay(Wrap):
    def __init__(self, bundle: Bundle, agent: str, cache: Path) -> None:
        self._applied, self._agent, self._token = bundle, agent, take_given_token()
        self._advice = (
            f"This agent uses the shared gateway at {bundle.url}. If that is not running, start it with "
            f"`agentform serve --http`. If it was given {TOKEN_VARIABLE}, this agent needs the same one."
        )
        # As references they are masked in messages, and do not change the key under which the server is cached.
        headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}", CLIENT_HEADER: f"${{{_CLIENT_VARIABLE}}}"}
        os.environ[_CLIENT_VARIABLE] = _client_name(bundle, cache)
        # A proxy from the environment would get the token, and could not reach this machine's loopback anyway.
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
        os.environ["no_proxy"] = f"{exempt},localhost,127.0.0.1,::1".lstrip(",")
        spec = ServerSpec(
            name=bundle.name,
            url=as_template(bundle.url or ""),
            transport="http",
            headers=headers,
            protocol="modern",
            lifecycle="lazy-keep-alive",
            backoff=0,
        )
        super().__init__(Bundle(servers=[spec], tokens=bundle.tokens), None, spec.name, cache)

    async def open(self, client: Client) -> Json:
        applied, member = self._applied, self._present()
        handshake = wants_handshake(applied, self._agent, client) if applied.sessions else {}
        if applied.surface == "progressive" and applied.sessions and (handshake or not client.modern):
            # Only a session's tool list may grow.
            member.spec = replace(member.spec, protocol="legacy")
        try:
            folder = Path(applied.tokens or self.fleet.cache / "tokens")
            os.environ[TOKEN_VARIABLE] = self._token or token_for(folder, self._agent)
        except OSError as problem:
            raise RpcError(INTERNAL_ERROR, f"The token for the shared gateway cannot be read: {problem}.") from None
        try:
            return await member.upstream.connect(client) | handshake
        except UpstreamError as problem:
            raise RpcError(INTERNAL_ERROR, f"{problem}\n{self._advice}") from None
        finally:
            self.fleet.join(client)

    async def request(self, method: str, params: Json, call: Call) -> Json:
        """Past the chain, or each call would be counted twice."""
        try:
            return await self._present().upstream.request(method, params, call)
        except UpstreamError as problem:
            if method == "tools/call":
                return error_result(f"{problem}\n{self._advice}")
            raise RpcError(INTERNAL_ERROR, f"{problem}\n{self._advice}") from None
