"""HTTP to one remote server: credentials, proxy, certificates, redirects and `Retry-After`."""

import asyncio
import contextlib
import socket
import ssl
import time
from collections.abc import AsyncGenerator, Callable
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import httpx2

from ...core.masking import Masker
from ...wire.frames import MAX_FRAME_BYTES
from ..failure import LoginNeeded, RemoteFailure
from ..launch import Address, StartFailure
from .proxies import Routes

USER_AGENT = "agentform"
TOO_LARGE = f"sent a message larger than the limit of {MAX_FRAME_BYTES >> 20} MiB"

_CONNECT_SECONDS = 15.0
_MAX_REDIRECTS = _MAX_ATTEMPTS = 5
_QUOTED_CHARACTERS = 300
_ADVICE = {
    401: "Check its credentials",
    403: "Check what its credentials allow",
    404: "Check its `url`",
    405: "Check its `url` and `transport`",
    407: "Check the proxy's credentials",
}


class OAuthFailure(Exception):
    """Why there is no token to send, in words that hold no secret. The server has not run the request."""


class Http:
    def __init__(self, address: Address, secrets: list[str], new_auth: Callable[[], httpx2.Auth] | None = None) -> None:
        """Reads certificates from disk, so it belongs in a thread. Raises StartFailure."""
        self.url = _parse_url(address.url)
        self._headers = _checked_headers(address.headers)
        is_authorized = "authorization" in self._headers or bool(self.url.userinfo)
        self._auth = new_auth() if new_auth and not is_authorized else None
        self._secrets = [*secrets, *map(quote, secrets), *address.headers.values(), self.url.password]
        self._not_before = 0.0
        routes = Routes(address)
        routes.to(self.url)
        self._client = httpx2.AsyncClient(transport=routes, timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS))

    async def close(self) -> None:
        await self._client.aclose()

    @contextlib.asynccontextmanager
    async def exchange(
        self,
        method: str,
        headers: dict[str, str],
        body: bytes | None = None,
        *,
        url: httpx2.URL | None = None,
        patience: float = 0,
        repeatable: bool = True,
    ) -> AsyncGenerator[httpx2.Response]:
        """Waits up to `patience` seconds where the server asks for that. Raises RemoteFailure, also while reading."""
        merged = self._headers.copy()
        merged.update(headers)
        try:
            response = await self._send_patiently(method, url or self.url, merged, body, patience, repeatable)
            try:
                yield response
            finally:
                await response.aclose()
        except OAuthFailure as problem:
            raise LoginNeeded(str(problem)) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as problem:
            raise explain_network_error(problem) from None

    def resolve(self, base: httpx2.URL, reference: str) -> httpx2.URL:
        """Another origin gets nothing at all, since the URL and the arguments can be as secret as the headers."""
        target = base.join(reference)
        if (target.scheme, target.host, target.port) != (self.url.scheme, self.url.host, self.url.port):
            origin = Masker(self._secrets)(f"{target.scheme}://{target.netloc.decode()}")
            raise RemoteFailure(f"pointed to another origin, {origin}. If you trust that one, put it in `url`")
        return target.copy_with(userinfo=self.url.userinfo) if self.url.userinfo else target

    def refusal(self, response: httpx2.Response, body: bytes) -> RemoteFailure:
        status = response.status_code
        reason = f"answered HTTP {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
        if "html" not in response.headers.get("content-type", ""):
            token = response.request.headers.get("authorization", "").rpartition(" ")[2]
            # Masked before it is cut, so that no cut leaves half a secret.
            text = Masker([*self._secrets, token])(body.decode("utf-8", "replace"))
            reason += f" ({text})" if (text := " ".join(text.split())[:_QUOTED_CHARACTERS]) else ""
        reason += f". {_ADVICE[status]}" if status in _ADVICE else ""
        return RemoteFailure(reason, may_have_run=status >= 500, status=status)

    async def _send_patiently(
        self, method: str, url: httpx2.URL, headers: httpx2.Headers, body: bytes | None, patience: float, repeat: bool
    ) -> httpx2.Response:
        deadline = time.monotonic() + patience
        attempts = 0
        while True:
            if (wait := self._not_before - time.monotonic()) > 0:
                if self._not_before > deadline:
                    raise RemoteFailure(f"is busy, and asks to be tried again in {max(wait, 1):.0f} s", status=429)
                await asyncio.sleep(wait)
            response = await self._follow(method, url, headers, body)
            attempts += 1
            if response.status_code not in (429, 503) or (wait := _retry_after(response)) is None:
                return response
            self._not_before = max(self._not_before, time.monotonic() + wait)
            # A 503 can come from a proxy that had already passed the request on.
            if attempts == _MAX_ATTEMPTS or (response.status_code == 503 and not repeat):
                return response
            await response.aclose()

    async def _follow(
        self, method: str, url: httpx2.URL, headers: httpx2.Headers, body: bytes | None
    ) -> httpx2.Response:
        for _ in range(_MAX_REDIRECTS + 1):
            request = self._client.build_request(method, url, headers=headers, content=body)
            response = await self._client.send(request, stream=True, auth=self._auth)
            if not response.has_redirect_location:
                return response
            await response.aclose()
            url = self.resolve(url, response.headers["location"])
            if method != "GET" and response.status_code not in (307, 308):
                moved = f"redirected with HTTP {response.status_code}, which drops the request. Check its `url`"
                raise RemoteFailure(moved, may_have_run=response.status_code == 303)
        raise RemoteFailure(f"redirected more than {_MAX_REDIRECTS} times")


async def read_body(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_FRAME_BYTES:
            raise RemoteFailure(TOO_LARGE, may_have_run=True)
    return bytes(body)


def _parse_url(text: str) -> httpx2.URL:
    with contextlib.suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    raise StartFailure("its `url`, once filled in, is not an http:// or https:// URL.")


def _checked_headers(given: dict[str, str]) -> httpx2.Headers:
    headers = httpx2.Headers({"user-agent": USER_AGENT})
    for name, value in given.items():
        if not (text := name + value.strip()).isascii() or not text.isprintable():
            raise StartFailure(f"its header {name} holds a line break or another character that HTTP cannot carry.")
        headers[name] = value.strip()
    return headers


def _retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    try:
        return float(value) if value.isdigit() else max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def explain_network_error(problem: BaseException) -> RemoteFailure:
    """The exception's own text is left out, since it can quote the URL or a header."""
    causes = [problem]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    if isinstance(problem, httpx2.ProxyError):
        status = f" with HTTP {code}" if (code := str(problem)[:3]).isdigit() else ""
        advice = "Check the scheme, address and password in `proxy` or the proxy variables"
        return RemoteFailure(f"could not be reached: the proxy refused the connection{status}. {advice}")
    if isinstance(problem, httpx2.ConnectTimeout):
        return RemoteFailure(f"could not be reached within {_CONNECT_SECONDS:g} s")
    if isinstance(problem, httpx2.SSEError):
        return RemoteFailure(TOO_LARGE, may_have_run=True)
    if not isinstance(problem, httpx2.ConnectError):
        return RemoteFailure(f"broke off the connection ({type(problem).__name__})", may_have_run=True)
    for cause in causes:
        if isinstance(cause, socket.gaierror):
            return RemoteFailure("could not be reached: DNS does not know its host name, or its proxy's")
        if isinstance(cause, ssl.SSLCertVerificationError):
            # What follows a comma is the host's name.
            why = str(getattr(cause, "verify_message", "not trusted")).partition(",")[0]
            return RemoteFailure(f"has a TLS certificate that was not accepted ({why}). A private CA goes in `ca_file`")
        if isinstance(cause, ssl.SSLError):
            return RemoteFailure(f"failed the TLS handshake ({getattr(cause, 'reason', None) or 'no reason given'})")
    return RemoteFailure("could not be reached: nothing accepts connections at its address, or at its proxy's")
