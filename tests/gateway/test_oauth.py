"""OAuth through the real command and runtime, against an authorization server in a process of its own."""

import contextlib
import json
import shlex
import socket
import stat
import subprocess
import sys
import time
import urllib.request

import pytest

from agentform.gateway.bundle import Bundle
from support import AGENTFORM, FIXTURES, Result, posix_only
from support.hubs import call, refusal
from support.mcp_client import COMMAND_LINE, PATIENCE, start_runtime, text_of
from support.warm_start import popen

BROWSER = {"BROWSER": shlex.join([sys.executable, "-S", str(FIXTURES / "servers" / "oauth_browser.py"), "%s"])}
LOGIN = "agentform auth login notes"
SECRET = "known-client-secret"
KNOWN = {"client_id": "known", "client_secret": "${NOTES_SECRET}"}
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


class Site:
    def __init__(self, box, issuer, url, proxy):
        self.box, self.issuer, self.url, self.proxy, self.said = box, issuer, url, proxy, []

    def control(self, **wishes):
        with fetch(f"{self.issuer}/control", json.dumps(wishes).encode()) as response:
            return json.load(response)

    def count(self, event):
        return self.control()["events"].count(event)

    def apply(self, **settings):
        servers = {"notes": {"url": self.url, **settings}}
        self.box.manifest({"agents": ["claude-code", "codex"], "servers": servers, "gateway": {}})
        self.box.apply()

    def auth(self, *args, code=0, env=None):
        """The fork that `box.run` makes would import the SDK anew each time."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with popen([*COMMAND_LINE, "auth", *args], env=BROWSER | (env or {}), **streams) as process:
            result = Result(process.wait(PATIENCE), process.stdout.read(), process.stderr.read())
        assert result.code == code and "Traceback" not in result.text, result.text
        self.said.append(result.text)
        return result

    def status(self):
        return self.auth("status", "--json").json["servers"][0]

    @contextlib.contextmanager
    def gateway(self, agent="codex", cold=False):
        bundle = Bundle.parse(next((self.box.home / ".local").rglob("gateway*/**/bundle.json")).read_bytes())
        with start_runtime(self.box, bundle, agent=agent, cold=cold) as client:
            yield client
        self.said += [json.dumps(client.messages), client.stderr]


@pytest.fixture
def site(box, monkeypatch):
    monkeypatch.setenv("NOTES_SECRET", SECRET)
    command = [sys.executable, "-S", FIXTURES / "servers" / "oauth.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        site = Site(box, **json.loads(process.stdout.readline()))
        yield site
        said = "".join(site.said)
        assert [secret for secret in (SECRET, *site.control()["issued"]) if secret in said] == []


def scopes(client):
    return call(client, "notes__scopes")


def test_a_running_gateway_notices_a_login_and_a_logout(site):
    site.apply()
    with site.gateway(cold=True) as client:
        assert LOGIN in refusal(scopes(client))
        assert not list(site.box.home.rglob("oauth.sqlite3"))
        site.auth("login", "notes")
        assert text_of(scopes(client)) == "read"
        document = site.auth("status", "--json").json
        assert document["version"] == 1
        assert (document["servers"][0]["state"], document["servers"][0]["issuer"]) == ("logged-in", site.issuer)
        assert "are revoked" in site.auth("logout", "notes").out
        assert site.control()["live"] == 0
        assert LOGIN in refusal(scopes(client))
    assert LOGIN in site.auth("status").out


def test_a_refused_token_is_refreshed_and_a_revoked_grant_needs_a_login(site):
    site.apply()
    site.auth("login", "notes")
    with site.gateway() as client:
        for refreshes in (1, 2):
            site.control(forget=["access"])
            assert text_of(scopes(client)) == "read"
            assert site.count("refresh_token") == refreshes
        site.control(forget=["access", "refresh"])
        assert LOGIN in refusal(scopes(client))
        assert site.status()["state"] == "expired"
        site.auth("login", "notes")
        assert text_of(scopes(client)) == "read"


def test_an_expired_token_is_refreshed_before_it_is_sent_and_through_the_servers_proxy(site):
    site.apply(proxy=site.proxy)
    site.control(lifetime=1)
    site.auth("login", "notes")
    site.control(lifetime=3600)
    time.sleep(1)
    with site.gateway() as client:
        assert text_of(scopes(client)) == "read"
    events = site.control()["events"]
    assert (events.count("refresh_token"), events.count("proxied /token")) == (1, 2)
    assert not [event for event in events[events.index("authorization_code") :] if event.startswith("refused")]


def test_an_outage_of_the_authorization_server_keeps_the_login(site):
    site.apply()
    site.auth("login", "notes")
    site.control(forget=["access"], down=True)
    with site.gateway() as client:
        assert "Try again later" in refusal(scopes(client))
    assert site.status()["state"] == "logged-in"


def test_two_gateways_refresh_at_once(site):
    site.apply()
    site.auth("login", "notes")
    with site.gateway("codex") as first, site.gateway("claude-code") as second:
        assert [text_of(scopes(client)) for client in (first, second)] == ["read", "read"]
        for rounds in (1, 2):
            site.control(forget=["access"], refusals_before_refresh=2 * rounds)
            started = [(each, each.start_call("call_tool", {"name": "notes__scopes"})) for each in (first, second)]
            assert [text_of(client.result(number)) for client, number in started] == ["read", "read"]
            assert site.count("refused tools/call") == 2 * rounds, site.control()["events"]
            assert (site.count("refresh_token"), site.count("reuse")) == (rounds, 0)


def test_client_credentials_need_no_login_and_stay_with_their_issuer(site):
    site.apply(oauth={"grant": "client_credentials", **KNOWN})
    with site.gateway() as client:
        assert text_of(scopes(client)) == "read"
        site.control(forget=["access"])
        assert text_of(scopes(client)) == "read"
    assert site.count("client_credentials") == 2
    assert "client_secret" in site.auth("login", "notes", code=1, env={"NOTES_SECRET": "wrong"}).err
    site.control(issuer_path="/other")
    assert "auth logout notes" in site.auth("login", "notes", code=1).err
    site.auth("logout", "notes")
    site.auth("login", "notes")


def test_a_call_that_needs_more_scopes_names_them(site):
    site.apply()
    site.auth("login", "notes")
    with site.gateway() as client:
        assert text_of(scopes(client)) == "read"
        site.control(scope="write")
        assert f"{LOGIN} --scope write" in refusal(scopes(client))
        site.auth("login", "notes", "--scope", "write")
        assert sorted(text_of(scopes(client)).split()) == ["read", "write"]


@posix_only
def test_a_registered_client_logs_in_without_a_browser_and_its_tokens_are_private(site):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site.control(registration=False, revocation=False)
    site.apply(oauth={**KNOWN, "port": port})
    command = [AGENTFORM, "auth", "login", "notes", "--no-browser", "--timeout", "60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip()
        assert url.startswith(f"{site.issuer}/authorize?")
        with fetch(url) as page:
            assert page.url.startswith(f"http://127.0.0.1:{port}/callback?")
        assert process.wait() == 0
    [store] = site.box.home.rglob("oauth.sqlite3")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (store, *store.parents[:3])] == [0o600, 0o700, 0o700, 0o700]
    assert SECRET.encode() not in store.read_bytes()
    assert "did not revoke" in site.auth("logout", "notes").out
    assert not any(token.encode() in store.read_bytes() for token in site.control()["issued"])


def test_a_login_belongs_to_its_url(site):
    site.apply()
    site.auth("login", "notes")
    site.apply(url=f"{site.url}/elsewhere")
    with site.gateway() as client:
        assert LOGIN in refusal(scopes(client))


def test_a_login_that_fails_says_why(site):
    site.apply()
    assert "notes" in site.auth("login", "nots", code=1).err
    assert "time limit" in site.auth("login", "notes", "--no-browser", "--timeout", "1", code=1).err
    site.control(deny=True)
    assert "denied" in site.auth("login", "notes", code=1).err
    assert site.status()["state"] == "logged-out"
