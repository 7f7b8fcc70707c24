"""Which proxy a request takes, if any. A server's requests and those of its login follow the same rules."""

import contextlib
import ipaddress
import re
import ssl
from urllib.request import getproxies

import httpx2
from socksio import SOCKSError

from ..launch import Address, StartFailure

# Every call in flight holds a connection, so a limit would queue calls behind slow ones.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)


class Routes(httpx2.AsyncBaseTransport):
    def __init__(self, address: Address) -> None:
        """Reads certificates from disk. Raises StartFailure."""
        self._own_proxy = address.proxy
        self._certificates = _certificates(address.ca_file)
        self._by_host: dict[tuple[str, str, int | None], httpx2.AsyncHTTPTransport] = {}

    def to(self, url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
        """A proxy is checked only once a request needs it. Raises StartFailure."""
        if (key := (url.scheme, url.host, url.port)) not in self._by_host:
            proxy = _parse_proxy("its `proxy`", self._own_proxy) if self._own_proxy else _from_environment(url)
            self._by_host[key] = httpx2.AsyncHTTPTransport(verify=self._certificates, proxy=proxy, limits=_LIMITS)
        return self._by_host[key]

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self.to(request.url).handle_async_request(request)
        except SOCKSError:
            raise httpx2.ProxyError("not SOCKS5") from None

    async def aclose(self) -> None:
        while self._by_host:
            await self._by_host.popitem()[1].aclose()


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback or address.is_unspecified
    return f".{host.rstrip('.')}".endswith(".localhost")


def _from_environment(url: httpx2.URL) -> httpx2.Proxy | None:
    settings = getproxies()
    if is_loopback(url.host) or any(_exempts(entry, url) for entry in re.split(r"[,\s]+", settings.get("no", ""))):
        return None
    kind = url.scheme if settings.get(url.scheme) else "all"
    if not (text := settings.get(kind)):
        return None
    return _parse_proxy(f"{kind.upper()}_PROXY", text if "://" in text else f"http://{text}")


def _exempts(entry: str, url: httpx2.URL) -> bool:
    """An entry of NO_PROXY: `*`, a network, or a host with its subdomains, which may have a scheme and a port."""
    entry = entry.lower().removeprefix(f"{url.scheme}://").removeprefix("all://")
    port = url.port or (443 if url.scheme == "https" else 80)
    if entry.count(":") == 1 or entry.startswith("["):
        entry = entry.removesuffix(f":{port}").strip("[]")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry, strict=False)
    domain = entry.strip("*.")
    return entry == "*" or (bool(domain) and f".{url.host.rstrip('.')}".endswith(f".{domain}"))


def _parse_proxy(source: str, text: str) -> httpx2.Proxy:
    # GNOME's settings write `socks://`.
    text = re.sub(r"(?i)^socks://", "socks5://", text)
    with contextlib.suppress(ValueError, httpx2.InvalidURL):
        if (proxy := httpx2.Proxy(text)).url.host:
            return proxy
    raise StartFailure(f"{source} is not an http://, https:// or socks5:// URL. Correct it.")


def _certificates(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else httpx2.create_ssl_context()
    except (OSError, ValueError):
        if ca_file:
            raise StartFailure("its `ca_file` cannot be read as PEM certificates.") from None
        raise StartFailure("the certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read.") from None
