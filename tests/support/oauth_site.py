"""A protected server and its authorization server in a process of their own, and a manifest that names it."""

import contextlib
import json
import shlex
import subprocess
import sys
import urllib.request

from agentform.gateway.bundle import Bundle
from support import FIXTURES, Result
from support.mcp_client import COMMAND_LINE, PATIENCE, start_runtime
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

    def apply(self, *names, **settings):
        servers = {name: {"url": self.url, **settings} for name in names or ["notes"]}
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


@contextlib.contextmanager
def open_site(box, monkeypatch):
    monkeypatch.setenv("NOTES_SECRET", SECRET)
    command = [sys.executable, "-S", FIXTURES / "servers" / "oauth.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        site = Site(box, **json.loads(process.stdout.readline()))
        yield site
        said = "".join(site.said)
        assert [secret for secret in (SECRET, *site.control()["issued"]) if secret in said] == []
