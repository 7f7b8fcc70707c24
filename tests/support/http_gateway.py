"""The real `serve --http` on a loopback port, and a small HTTP client for it."""

import contextlib
import http.client
import itertools
import json
import re
import subprocess
from urllib.parse import urlsplit

from agentform.api.serving import bundle_path

from .mcp_client import COMMAND_LINE, LEGACY_VERSION, META, MODERN_VERSION, PATIENCE
from .warm_start import popen


def install_bundle(box, bundle):
    """Put it where `serve` looks when there is no manifest."""
    path = bundle_path(None, box.home)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_bytes(bundle.dump())
    path.with_suffix(".new").replace(path)


@contextlib.contextmanager
def http_gateway(box, bundle, *flags, env=None, command="serve", cold=False):
    """Yields the process, with its `url`."""
    if bundle is not None:
        install_bundle(box, bundle)
    words = [*COMMAND_LINE, command, "--http", "--listen", "127.0.0.1:0", "--home", str(box.home), *flags]
    with popen(words, stderr=subprocess.PIPE, text=True, env=env, cold=cold) as process:
        try:
            line = process.stderr.readline()
            address = re.search(r"http://\S+", line)
            assert address, line + process.stderr.read()
            process.url = address[0]
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
        assert "Traceback" not in (rest := process.stderr.read()), rest


def messages(response):
    """Each message of a JSON or streamed reply, as it arrives."""
    if response.getheader("content-type") != "text/event-stream":
        yield json.loads(response.read())
        return
    for line in response:
        if line.startswith(b"data:"):
            yield json.loads(line[5:])


class HttpClient(contextlib.AbstractContextManager):
    """One connection. Give a second client the first one's `headers` to act in its session."""

    def __init__(self, url, token=None, *, era="modern", capabilities=None, headers=None):
        self.era, self.capabilities = era, capabilities or {}
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
        self.headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
        self.headers |= ({"authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        self._ids = itertools.count(1)

    def __exit__(self, *_):
        self.connection.close()

    def http(self, verb, path="/mcp", body=None, headers=None):
        self.connection.request(verb, path, json.dumps(body) if body else None, self.headers | (headers or {}))
        return self.connection.getresponse()

    def send(self, method, params=None, headers=None):
        params, routing = dict(params or {}), {}
        if self.era == "modern":
            envelope = {META + "protocolVersion": MODERN_VERSION, META + "clientCapabilities": self.capabilities}
            params["_meta"] = envelope | params.get("_meta", {})
            routing = {"mcp-protocol-version": MODERN_VERSION, "mcp-method": method}
            routing |= {"mcp-name": name} if (name := params.get("name") or params.get("uri")) else {}
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return self.http("POST", body=message, headers=routing | (headers or {}))

    def request(self, method, params=None):
        answer = list(messages(self.send(method, params)))[-1]
        assert "result" in answer, answer
        return answer["result"]

    def call(self, name, arguments=None, **params):
        return self.request("tools/call", {"name": name, "arguments": arguments or {}, **params})

    def initialize(self):
        response = self.send("initialize", {"protocolVersion": LEGACY_VERSION, "capabilities": self.capabilities})
        assert "result" in next(messages(response))
        if session := response.getheader("mcp-session-id"):
            self.headers["mcp-session-id"] = session
        assert status(self.http("POST", body={"jsonrpc": "2.0", "method": "notifications/initialized"})) == 202
        return self


def status(response):
    response.read()
    return response.status
