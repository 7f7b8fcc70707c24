"""One remote upstream, against a server that misbehaves."""

import asyncio
import datetime
import ipaddress
import runpy
import socket
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agentform.gateway.bundle import Bundle, ServerSpec
from agentform.gateway.guards.injected_secrets import secrets_of
from agentform.gateway.upstream.server import Upstream, UpstreamError
from agentform.gateway.wire.rpc import RpcError
from support import FIXTURES
from support.hubs import call
from support.mcp_client import start_runtime
from support.upstreams import FakeCall, cancel, in_loop, until

Remote = runpy.run_path(str(FIXTURES / "servers" / "remote_scripted.py"))["Remote"]
SECRET = "sesame-0123456789"
BEARER = {"headers": {"Authorization": "Bearer ${KEY}"}}


class Connected(Upstream):
    def __init__(self, box, url, **settings):
        self.heard = []
        spec = ServerSpec(name="far", url=url, **{"transport": "http", **settings})
        bundle = Bundle(manifest=str(box.home / "agentform.yaml"), tokens=str(box.home / "tokens"))
        super().__init__(spec, bundle, box.home / "cache", lambda *note: self.heard.append(note))

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def echo(self, **arguments):
        return await self.request("tools/call", {"name": "echo", "arguments": arguments}, FakeCall())

    async def failure(self):
        with pytest.raises(UpstreamError) as caught:
            await self.echo()
        assert SECRET not in caught.value.message
        return caught.value.message


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    with Remote() as server:
        yield server


@in_loop
async def test_a_legacy_session_is_kept_and_opened_with_no_probe(box, remote):
    for _ in range(2):
        async with Connected(box, remote.url, **BEARER) as far:
            result = await far.echo()
            assert SECRET in secrets_of(far)
    assert (result["novel"], result["content"][1]) == (2**70, {"type": "hologram"})
    assert [len(remote.received(each)) for each in ("server/discover", "initialize", "DELETE")] == [0, 2, 2]
    headers = remote.received("tools/call")[0].headers
    assert (headers["authorization"], headers["user-agent"]) == (f"Bearer {SECRET}", "agentform")
    assert headers["mcp-protocol-version"] == "2025-06-18"


@in_loop
async def test_headers_come_from_commands_and_replace_our_user_agent(box, remote):
    headers = {"X-Key": "${MADE}", "User-Agent": "mine"}
    async with Connected(box, remote.url, headers=headers, env_from={"MADE": "echo made"}) as far:
        await far.echo()
    assert (remote.seen[0].headers["x-key"], remote.seen[0].headers.get_all("user-agent")) == ("made", ["mine"])


@in_loop
async def test_the_legacy_stream_carries_notifications(box, remote):
    async with Connected(box, remote.url) as far:
        await far.connect(None)
        remote.pushes.put({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
        await until(lambda: far.heard)


@in_loop
async def test_calls_refused_for_their_session_run_once_in_one_new_session(box, remote):
    async with Connected(box, remote.url) as far:
        await far.connect(None)
        remote.session = "2"
        await asyncio.gather(*(far.echo() for _ in range(4)))
    assert (len(remote.received("initialize")), remote.ran) == (2, 4)


@in_loop
async def test_a_server_that_changes_era_is_followed(box, remote):
    remote.era = "modern"
    async with Connected(box, remote.url) as far:
        await far.echo()
        remote.era = "legacy"
        await far.echo()
        assert far.status()["era"] == "legacy"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda http: None, "broke off"),
        (lambda http: http.stream(), "closed the response"),
        (lambda http: http.respond(200, b"<html>"), "other than JSON"),
        (lambda http: http.respond(502, f"bad {SECRET}".encode()), "HTTP 502 Bad Gateway (bad ***)"),
        (lambda http: http.respond(503, retry_after="0"), "HTTP 503"),
    ],
)
@in_loop
async def test_a_call_that_may_have_run_is_not_sent_again(box, remote, fault, words):
    remote.script = [fault]
    async with Connected(box, remote.url, **BEARER) as far:
        message = await far.failure()
        assert words in message and "may or may not" in message
        assert len(remote.received("tools/call")) == 1
        await far.echo()


@in_loop
async def test_an_error_of_the_call_itself_is_not_taken_for_an_expired_session(box, remote):
    error = {"code": -32002, "message": "No such file"}
    remote.script = [lambda http: http.respond(404, {"id": http.message["id"], "error": error})]
    async with Connected(box, remote.url) as far:
        with pytest.raises(RpcError, match="No such file"):
            await far.echo()


@in_loop
async def test_a_server_that_hangs_up_on_the_probe_is_taken_for_legacy(box, remote):
    remote.always = lambda http: setattr(remote, "always", None)
    async with Connected(box, remote.url) as far:
        await far.connect(FakeCall(modern=True))
        await far.echo()


@in_loop
async def test_a_broken_legacy_response_is_resumed(box, remote):
    remote.script = [lambda http: http.stream(f"id: {http.message['id']}\nretry: 1\ndata:\n\n")]
    async with Connected(box, remote.url) as far:
        assert await far.echo() == {"content": []}
    assert len(remote.received("tools/call")) == 1


@in_loop
async def test_retry_after_is_honoured_within_the_time_of_the_call(box, remote):
    async with Connected(box, remote.url, timeout=30) as far:
        remote.script = [lambda http: http.respond(429, retry_after="0")]
        await far.echo()
        remote.script = [lambda http: http.respond(429, retry_after="3600")]
        for _ in range(2):
            assert "asks to be tried again in" in await far.failure()
    assert len(remote.received("tools/call")) == 3


@in_loop
async def test_a_redirect_is_followed_only_within_the_origin(box, remote):
    with Remote() as other:
        remote.script = [lambda http, to=to: http.respond(307, location=to) for to in ("/moved", other.url)]
        async with Connected(box, remote.url, **BEARER) as far:
            assert "another origin" in await far.failure()
        assert (remote.received("tools/call")[1].path, other.seen) == ("/moved", [])


@pytest.mark.parametrize("era", ["legacy", "modern"])
@in_loop
async def test_cancellation_reaches_the_server(box, remote, era):
    remote.era, remote.script = era, [lambda http: http.hang()]
    async with Connected(box, remote.url) as far:
        call = asyncio.create_task(far.echo())
        await until(lambda: not remote.script)
        await cancel(call)
        await until(remote.hung_up.is_set)
        if era == "legacy":
            await until(lambda: remote.received("notifications/cancelled"))
    assert len(remote.received("notifications/cancelled")) == (era == "legacy")


@in_loop
async def test_routing_headers_follow_the_schema(box, remote):
    def tool(name, kind):
        return {"name": name, "inputSchema": {"properties": {"where": {"type": kind, "x-mcp-header": "Where"}}}}

    remote.era, remote.tools = "modern", [tool("echo", "string"), tool("invalid", "object")]
    async with Connected(box, remote.url) as far:
        await far.echo(where="north")
        assert await far.list_all("tools/list", None) == remote.tools[:1]
    headers = remote.received("tools/call")[0].headers
    assert [headers[f"mcp-{name}"] for name in ("method", "name", "param-where")] == ["tools/call", "echo", "north"]


@pytest.mark.parametrize("status", [401, 403, 500])
@in_loop
async def test_a_refusal_at_the_start_gives_its_status(box, remote, status):
    remote.always = lambda http: http.respond(status, f"{http.path} {http.headers['authorization']}".encode())
    async with Connected(box, remote.url + "?key=${KEY}", **BEARER) as far:
        assert f"could not start: it answered HTTP {status}" in await far.failure()


@in_loop
async def test_a_missing_login_names_the_command_and_starts_no_backoff(box, remote):
    remote.always = lambda http: http.respond(401)
    async with Connected(box, remote.url) as far:
        assert "agentform auth login far" in await far.failure()
        remote.always = None
        await far.echo()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"url": "${KEY}"}, "not an http://"),
        ({"url": "${UNSET}"}, "UNSET is not set"),
        ({"headers": {"X-Key": "a\n${KEY}"}}, "header X-Key"),
        ({"ca_file": "missing.pem"}, "`ca_file` cannot be read"),
        ({"proxy": "${KEY}"}, "its `proxy` is not"),
    ],
)
@in_loop
async def test_bad_settings_are_named(box, remote, settings, words):
    async with Connected(box, **{"url": remote.url, **settings}) as far:
        assert words in await far.failure()


@in_loop
async def test_an_unknown_host_is_explained(box, remote, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    async with Connected(box, f"http://localhost:{remote.server_port}/mcp") as far:
        assert "DNS" in await far.failure()


@pytest.mark.parametrize("by_variable", [False, True])
@in_loop
async def test_requests_go_through_the_proxy(box, remote, monkeypatch, by_variable):
    with Remote() as proxy:
        address = proxy.url.removesuffix("/mcp")
        url = "http://far.invalid/mcp" if by_variable else remote.url
        if by_variable:
            monkeypatch.setenv("http_proxy", address)
            monkeypatch.setenv("no_proxy", "")
        async with Connected(box, url, proxy=None if by_variable else address) as far:
            await far.echo()
        assert (proxy.seen[0].path, remote.seen) == (url, [])


def throwaway_certificate(box):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=throwaway"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(box.write("ca.pem", certificate.public_bytes(pem)), box.write("key.pem", private))
    return context


def test_the_real_runtime_speaks_tls_though_its_start_does_not_load_it(box):
    with Remote(tls=throwaway_certificate(box)) as remote:
        spec = ServerSpec(name="far", url=remote.url, transport="http", ca_file=str(box.home / "ca.pem"))
        with start_runtime(box, Bundle(servers=[spec]), cold=True) as client:
            assert not call(client, "far__echo").get("isError")


@in_loop
async def test_a_private_certificate_needs_its_ca(box, monkeypatch):
    with Remote(tls=throwaway_certificate(box)) as remote:
        async with Connected(box, remote.url) as far:
            assert "TLS certificate" in await far.failure()
        async with Connected(box, remote.url, ca_file="ca.pem") as far:
            await far.echo()
        monkeypatch.setenv("SSL_CERT_FILE", str(box.home / "ca.pem"))
        async with Connected(box, remote.url) as far:
            await far.echo()
