"""SOCKS proxies and NO_PROXY. Every name that the proxy is asked for leads to this machine."""

import contextlib
import select
import socket
import socketserver
import threading

import pytest
from httpx2 import URL

from agentform.gateway.upstream.http.proxies import _from_environment
from support.oauth_site import open_site
from support.releases import RELEASED, set_up


class Socks(socketserver.BaseRequestHandler):
    def handle(self):
        def field():
            return near.recv(near.recv(1)[0])

        near = self.request
        near.recv(1), field(), near.sendall(b"\5\2"), near.recv(1)
        if (field(), field()) != (b"ada", b"open-sesame"):
            near.sendall(b"\1\1")
            return
        near.sendall(b"\1\0")
        host = field().decode() if near.recv(4)[3] == 3 else socket.inet_ntoa(near.recv(4))
        self.server.asked.add((host, port := int.from_bytes(near.recv(2))))
        with socket.create_connection(("127.0.0.1", port)) as far, contextlib.suppress(OSError):
            near.sendall(b"\5\0\0\1" + bytes(6))
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)


@pytest.fixture
def socks():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
        server.daemon_threads, server.asked = True, set()
        server.url = f"socks5://ada:open-sesame@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_a_servers_socks_proxy_carries_its_login_and_its_calls(box, monkeypatch, socks):
    with open_site(box, monkeypatch) as site:
        site.apply(proxy="${TUNNEL}")
        said = site.auth("login", "notes", code=1, env={"TUNNEL": socks.url.replace("open", "shut")}).err
        assert "`proxy`" in said and "sesame" not in said
        monkeypatch.setenv("TUNNEL", socks.url)
        site.auth("login", "notes")
        assert {port for _, port in socks.asked} == {URL(site.url).port, URL(site.issuer).port}
        socks.asked.clear()
        assert "read" in box.run("tool", "call", "notes/scopes").out
        assert socks.asked == {("127.0.0.1", URL(site.url).port)}


def test_all_proxy_is_for_other_machines_only(box, monkeypatch, socks):
    with open_site(box, monkeypatch) as site:
        for name, value in {"all_proxy": socks.url, "no_proxy": "", "http_proxy": site.proxy}.items():
            monkeypatch.setenv(name, value)
        site.apply()
        site.auth("login", "notes")
        assert "read" in box.run("tool", "call", "notes/scopes").out
        assert not socks.asked and not any(event.startswith("proxied") for event in site.control()["events"])
        monkeypatch.setenv("http_proxy", "")
        monkeypatch.setenv("KEY", site.control()["issued"][0])
        site.apply(url=site.url.replace("127.0.0.1", "far.invalid"), headers={"Authorization": "Bearer ${KEY}"})
        assert "read" in box.run("tool", "call", "notes/scopes").out
        assert socks.asked == {("far.invalid", URL(site.url).port)}


@pytest.mark.parametrize(
    ("entry", "exempt", "proxied"),
    [
        ("a.example", "x.a.example", "xa.example"),
        ("other, .A.example", "a.example", "b.example"),
        ("*.a.example", "x.a.example", "example"),
        ("a.example:8443", "a.example:8443", "a.example"),
        ("192.0.2.0/25", "192.0.2.7", "192.0.2.200"),
        ("[2001:db8::1]", "[2001:db8::1]", "[2001:db8::2]"),
        ("", "app.localhost", "notlocalhost"),
        ("", "[::1]", "192.0.2.1"),
    ],
)
def test_no_proxy(monkeypatch, entry, exempt, proxied):
    for name, value in {"all_proxy": "socks://proxy.example:1080", "https_proxy": "", "no_proxy": entry}.items():
        monkeypatch.setenv(name, value)
    assert _from_environment(URL(f"https://{exempt}/")) is None
    assert _from_environment(URL(f"https://{proxied}/")).url == "socks5://proxy.example:1080"


def test_an_earlier_entry_gains_all_proxy_only_where_that_is_set(box):
    set_up(RELEASED / "0.1.0", box)
    box.apply()
    config = box.home / ".codex" / "config.toml"
    assert "ALL_PROXY" not in config.read_text() and box.run("check").code == 0
    assert "ALL_PROXY" in box.run("check", env={"ALL_PROXY": "socks5://proxy.example"}, code=2).out
    box.apply(env={"ALL_PROXY": "socks5://proxy.example"})
    assert "ALL_PROXY" in config.read_text() and box.run("check").code == 0
