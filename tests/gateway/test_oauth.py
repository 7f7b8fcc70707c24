"""OAuth through the real command and runtime, against an authorization server in a process of its own."""

import hashlib
import json
import re
import shutil
import socket
import stat
import subprocess
import sys
import time

import pytest

from support import AGENTFORM, posix_only
from support.hubs import call, refusal
from support.mcp_client import text_of
from support.oauth_site import KNOWN, LOGIN, SECRET, fetch, open_site


@pytest.fixture
def site(box, monkeypatch):
    with open_site(box, monkeypatch) as site:
        yield site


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
    assert [stat.S_IMODE(path.stat().st_mode) for path in (store, *store.parents[:4])] == [0o600, *[0o700] * 4]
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


def account(client, name):
    """Each account is told apart by a scope that only its login asked for."""
    return text_of(call(client, f"{name}__scopes")).removeprefix("read").strip()


def states(site, *args):
    return {row["name"]: row["state"] for row in site.auth("status", "--json", *args).json["servers"]}


def test_each_server_has_its_own_login_and_keeps_it_through_a_rename(site):
    site.apply("work", "personal")
    for name in ("work", "personal"):
        site.auth("login", name, "--scope", name)
    with site.gateway() as client:
        assert [account(client, name) for name in ("work", "personal")] == ["work", "personal"]
        site.box.run("server", "rename", "work", "job")
        assert account(client, "work") == "work"
    site.apply("job", "personal", "work")
    site.auth("logout", "personal")
    with site.gateway() as client:
        assert account(client, "job") == "work"
        for name in ("work", "personal"):
            assert f"auth login {name}" in refusal(call(client, f"{name}__scopes"))
    site.apply("work")
    assert states(site) == {"work": "logged-out"}


def apply_project(site):
    manifest = {"version": 1, "scope": "project", "agents": ["codex"], "servers": {"notes": {"url": site.url}}}
    path = site.box.write("project/agentform.yaml", json.dumps(manifest))
    site.box.apply("-f", str(path))
    return "-f", str(path)


def as_released(site):
    """0.1.0 kept the same file, in a folder named by the URL alone."""
    site.apply()
    site.auth("login", "notes", "--scope", "old")
    [store] = site.box.home.rglob("oauth.sqlite3")
    old = store.parents[3] / "oauth" / hashlib.sha256(site.url.encode()).hexdigest()[:32]
    old.parent.mkdir()
    store.parent.rename(old)
    shutil.rmtree(store.parents[2])


def test_a_released_login_goes_to_its_only_server_and_to_no_later_one(site):
    as_released(site)
    site.control(forget=["access"])
    with site.gateway() as client:
        assert account(client, "notes") == "old"
    site.apply("notes", "other")
    assert states(site) == {"notes": "logged-in", "other": "logged-out"}
    assert states(site, *apply_project(site)) == {"notes": "logged-out"}


def test_a_released_login_that_two_servers_shared_waits_to_be_adopted(site):
    as_released(site)
    assert "notes --adopt" in site.auth("status", *apply_project(site)).out
    site.box.run("destroy", "--yes", *apply_project(site))
    assert states(site) == {"notes": "logged-out"}
    site.apply("notes", "other")
    with site.gateway() as client:
        assert "other --adopt" in refusal(call(client, "other__scopes"))
        site.auth("login", "other", "--adopt")
        assert account(client, "other") == "old"
        assert "--adopt" not in refusal(scopes(client))
    assert "no earlier login" in site.auth("login", "notes", "--adopt", code=1).err


def refused(site, *args):
    said = site.auth("login", "notes", *args, code=1).err
    assert not re.search(r"Settings|\w=|SDK|Error\b", said), said
    return said


def logs_in_and_refreshes(site, *args):
    said = site.auth("login", "notes", *args)
    site.control(forget=["access"])
    with site.gateway() as client:
        assert text_of(scopes(client)) == "read"
    assert site.count("refresh_token") == 1
    return said


def test_a_provider_like_entra_names_each_key_that_it_needs(site):
    template = site.issuer + "/{tenantid}/v2.0"
    site.control(issuer_path="/common/v2.0", metadata_at="/common/v2.0/.well-known/openid-configuration")
    site.control(metadata={"issuer": template, "code_challenge_methods_supported": None}, registration=False)
    site.control(rejects_resource="authorize", iss=f"{site.issuer}/9188040d/v2.0")
    oauth = {}
    for key, more in {"issuer": template, "client_id": "known", "assume_pkce": True, "resource": False}.items():
        site.apply(oauth=oauth)
        assert f"oauth.{key}" in refused(site)
        oauth |= KNOWN if key == "client_id" else {key: more}
    site.apply(oauth=oauth)
    logs_in_and_refreshes(site)
    site.control(iss="https://elsewhere.example/9188040d/v2.0")
    assert "another issuer" in refused(site)


def test_a_provider_like_cognito_refuses_the_resource_only_at_the_end(site):
    site.control(issuer_path="/pool", metadata_at="/pool/.well-known/openid-configuration", rejects_resource="token")
    site.control(metadata={"code_challenge_methods_supported": None}, registration=False)
    site.apply(oauth={**KNOWN, "assume_pkce": True})
    assert "oauth.resource: false" in refused(site)
    site.apply(oauth={**KNOWN, "assume_pkce": True, "resource": False})
    logs_in_and_refreshes(site)


def test_a_provider_like_slack_takes_only_the_registered_callback(site):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        callback = f"http://localhost:{probe.getsockname()[1]}/callback"
    site.control(redirect=callback, registration=False, token_type="user", error_status=200)
    site.apply(oauth=KNOWN)
    assert "oauth.callback_url" in refused(site, "--timeout", "1", "--no-browser")
    site.apply(oauth={**KNOWN, "callback_url": callback})
    logs_in_and_refreshes(site)


def test_a_named_issuer_is_used_though_unlisted_and_no_other_may_pose_as_it(site):
    listed = {"resource": site.url, "authorization_servers": [site.url], "scopes_supported": ["read"]}
    posing = {"issuer": site.issuer, "token_endpoint": site.url, "authorization_endpoint": site.url}
    documents = {"oauth-protected-resource/mcp": listed, "oauth-authorization-server/mcp": posing}
    site.control(documents={f"/.well-known/{path}": [200, body] for path, body in documents.items()})
    site.apply(oauth={**KNOWN, "issuer": site.issuer})
    logs_in_and_refreshes(site)


@pytest.mark.parametrize("quirk", ["no metadata", "invalid metadata", "server error", "parent resource"])
def test_discovery_falls_back_as_the_official_clients_do(site, quirk):
    first, later = "/.well-known/oauth-authorization-server", {"metadata_at": "/.well-known/openid-configuration"}
    wishes = {
        "no metadata": {"metadata_at": "/nowhere"},
        "invalid metadata": {**later, "documents": {first: [200, {"token_endpoint": 1}]}},
        "server error": {"documents": {"/.well-known/oauth-protected-resource/mcp": [500, None]}},
        "parent resource": {"resource": site.url},
    }
    site.control(**wishes[quirk])
    site.apply(**({"url": f"{site.url}/v1"} if quirk == "parent resource" else {}))
    site.auth("login", "notes")
    assert site.count("authorization_code") == 1


def test_discovery_guesses_nothing_during_an_outage(site):
    site.control(metadata_at="/nowhere", documents={"/.well-known/oauth-authorization-server": [503, None]})
    site.apply()
    assert "Try again later" in refused(site)


def test_the_device_flow_waits_and_slows_down(site):
    site.control(polls=["authorization_pending", "slow_down"])
    site.apply()
    assert logs_in_and_refreshes(site, "--device").out.startswith(f"{site.issuer}/activate\nWDJB-MJHT\n")
    _, slowed, last = site.control()["polled"]
    assert last - slowed > 5


def test_a_device_login_that_fails_says_why(site):
    site.apply(oauth={"grant": "device_code", **KNOWN})
    for wishes, words in (
        ({"polls": ["access_denied"]}, "denied"),
        ({"polls": ["expired_token"]}, "expired"),
        ({"code_lifetime": 0}, "expired"),
        ({"rejects_resource": "token"}, "oauth.resource: false"),
        ({"metadata": {"device_authorization_endpoint": None}}, "does not offer"),
    ):
        site.control(**wishes)
        assert words in refused(site)
    assert site.status()["state"] == "logged-out"


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a browser.")
def test_a_machine_without_a_browser_is_told_of_the_device_flow(site):
    site.apply()
    said = site.auth("login", "notes", "--timeout", "1", code=1, env={"BROWSER": "", "DISPLAY": "", "TERM": ""}).err
    assert "No browser could be opened" in said and f"{LOGIN} --device" in said


def test_bad_oauth_keys_are_refused(box):
    bad = {"callback_url": "https://example.com/cb", "issuer": "https://a.example/${X}", "resource": "two words"}
    box.manifest({"agents": ["codex"], "servers": {"notes": {"url": "https://a.example", "oauth": bad}}})
    result = box.run("plan", code=1)
    assert all(key in result.err for key in bad)
