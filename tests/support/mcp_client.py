"""A small synchronous MCP client on stdio, for either protocol era.

with start_runtime(box, Bundle(servers=[...]), era="modern", agent="codex") as client:
    assert text_of(client.call("call_tool", {"name": "notes__echo", "arguments": {"text": "hi"}})) == "hi"
"""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from .warm_start import popen

ERAS = ("legacy", "modern")
LEGACY_VERSION, MODERN_VERSION = "2025-11-25", "2026-07-28"
META = "io.modelcontextprotocol/"
ALL_CAPABILITIES = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {"listChanged": True}}
RUNTIME = [sys.executable, "-c", "from agentform.gateway.main import main; main()"]
COMMAND_LINE = [sys.executable, "-c", "from agentform.cli.entry import main; main()"]
PATIENCE = 60


class McpError(Exception):
    def __init__(self, body):
        super().__init__(body)
        self.body, self.code, self.message, self.data = body, body["code"], body["message"], body.get("data")


class McpClient:
    """`handler(method, params)` answers servers' requests and input rounds; with one, all capabilities are declared.

    `hello` is the result of the handshake. `messages`, `notifications` and `questions` hold what has arrived.
    `launch` takes the `env`, `cwd` and `cold` of `popen`.
    """

    def __init__(self, command, *, era="legacy", handler=None, capabilities=None, connect=True, **launch):
        self.era, self.handler = era, handler
        self.capabilities = capabilities if capabilities is not None else ALL_CAPABILITIES if handler else {}
        self.log_level = self.hello = None
        self.messages, self.notifications, self.questions, self.replies = [], [], [], {}
        self.batches = []
        self._ids = itertools.count(1)
        self._arrival, self._writing, self._ended = threading.Condition(), threading.Lock(), False
        descriptor, name = tempfile.mkstemp(prefix="mcp-stderr-")
        self._stderr_file, self._final_stderr = Path(name), None
        self.process = popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=descriptor, **launch)
        os.close(descriptor)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        if connect:
            try:
                self.connect()
            except BaseException:
                self.close()
                raise

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.close()
        if failure is None:
            assert "Traceback" not in self.stderr, self.stderr

    @property
    def stderr(self):
        return self._stderr_file.read_text("utf-8", "replace") if self._final_stderr is None else self._final_stderr

    def connect(self):
        if self.era == "modern":
            self.hello = self.request("server/discover")
        else:
            offer = {"protocolVersion": LEGACY_VERSION, "capabilities": self.capabilities}
            self.hello = self.request("initialize", {**offer, "clientInfo": {"name": "test", "version": "1"}})
            self.notify("notifications/initialized")
        return self.hello

    def write(self, message):
        """Send a message as it is: a dict, or exact bytes."""
        with self._writing:
            self.process.stdin.write(message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def notify(self, method, params=None):
        self.write({"jsonrpc": "2.0", "method": method, **({} if params is None else {"params": params})})

    def send(self, method, params=None):
        """Start a request, and return its id for `result`, `reply` or `cancel`."""
        params, number = dict(params or {}), next(self._ids)
        if self.era == "modern":
            envelope = {"protocolVersion": MODERN_VERSION, "clientCapabilities": self.capabilities}
            envelope["clientInfo"] = {"name": "test", "version": "1"}
            envelope |= {"logLevel": self.log_level} if self.log_level else {}
            params["_meta"] = {META + key: value for key, value in envelope.items()} | params.get("_meta", {})
        self.write({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def reply(self, number):
        return self.wait_until(lambda: self.replies.get(number), f"a reply to request {number}")

    def result(self, number):
        if "error" in (reply := self.reply(number)):
            raise McpError(reply["error"])
        return reply["result"]

    def cancel(self, number):
        self.notify("notifications/cancelled", {"requestId": number})

    def request(self, method, params=None):
        """The result, after any input rounds that the handler can answer."""
        result = self.result(self.send(method, params))
        while self.handler and result.get("resultType") == "input_required":
            retry = {"requestState": result["requestState"]} if "requestState" in result else {}
            questions = result.get("inputRequests", {})
            retry["inputResponses"] = {key: self._answer(question) for key, question in questions.items()}
            result = self.result(self.send(method, {**(params or {}), **retry}))
        return result

    def call(self, name, arguments=None, **params):
        return self.request("tools/call", {"name": name, "arguments": arguments or {}, **params})

    def start_call(self, name, arguments=None, **params):
        return self.send("tools/call", {"name": name, "arguments": arguments or {}, **params})

    def tools(self):
        page = self.request("tools/list")
        tools = page["tools"]
        while page.get("nextCursor") is not None:
            page = self.request("tools/list", {"cursor": page["nextCursor"]})
            tools = tools + page["tools"]
        return tools

    def set_log_level(self, level):
        self.log_level = level
        if self.era == "legacy":
            self.request("logging/setLevel", {"level": level})

    def listen(self, *uris):
        """Hear of every list change and of these resources, in the way of the era. Returns a modern stream's id."""
        if self.era == "legacy":
            for uri in uris:
                self.request("resources/subscribe", {"uri": uri})
            return None
        wanted = {f"{kind}ListChanged": True for kind in ("tools", "prompts", "resources")}
        number = self.send("subscriptions/listen", {"notifications": {**wanted, "resourceSubscriptions": list(uris)}})
        self.wait_for(
            "notifications/subscriptions/acknowledged",
            lambda params: params["_meta"][META + "subscriptionId"] == number,
        )
        return number

    def received(self, method):
        """The parameters of each such notification so far."""
        return [each.get("params", {}) for each in list(self.notifications) if each["method"] == method]

    def wait_for(self, method, matches=lambda params: True):
        return self.wait_until(lambda: [each for each in self.received(method) if matches(each)], method)[0]

    def wait_until(self, condition, what="the condition"):
        with self._arrival:
            self._arrival.wait_for(lambda: condition() or self._ended, PATIENCE)
            found = condition()
            assert found, f"gave up waiting for {what}; stderr:\n{self.stderr}"
            return found

    def close(self):
        """End the input, and return the exit code."""
        if self._final_stderr is None:
            with contextlib.suppress(OSError):
                self.process.stdin.close()
            try:
                self.process.wait(PATIENCE)
            finally:
                self.process.kill()
                self._reader.join(5)
                self._final_stderr = self.stderr
                with contextlib.suppress(OSError):
                    self._stderr_file.unlink()
        return self.process.returncode

    def _read(self):
        try:
            with self.process.stdout as lines:
                for line in lines:
                    self._take(json.loads(line))
        finally:
            with self._arrival:
                self._ended = True
                self._arrival.notify_all()

    def _take(self, message):
        with self._arrival:
            self.messages.append(message)
            if isinstance(message, list):
                self.batches.append(message)
            elif "method" not in message:
                self.replies[message["id"]] = message
            elif "id" not in message:
                self.notifications.append(message)
            else:
                threading.Thread(target=self._serve, args=[message], daemon=True).start()
            self._arrival.notify_all()

    def _answer(self, question):
        self.questions.append(question)
        if self.handler is None:
            raise McpError({"code": -32601, "message": "This client has no handler."})
        return self.handler(question["method"], question.get("params", {}))

    def _serve(self, request):
        try:
            outcome = {"result": {} if request["method"] == "ping" else self._answer(request)}
        except McpError as problem:
            outcome = {"error": problem.body}
        with contextlib.suppress(OSError, ValueError):
            self.write({"jsonrpc": "2.0", "id": request["id"], **outcome})


def text_of(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def write_bundle(box, bundle):
    """Replace the sandbox's bundle in one step, as an apply does."""
    return box.write("runtime/bundle.new", bundle.dump()).replace(box.home / "runtime" / "bundle.json")


def runtime_command(box, bundle=None, *, agent=None, server=None):
    """With no bundle, it serves the one last written, if any."""
    if bundle is not None:
        write_bundle(box, bundle)
    options = {"--bundle": box.home / "runtime" / "bundle.json", "--cache": box.home / ".cache" / "agentform"}
    options |= {"--agent": agent, "--server": server}
    return [*RUNTIME, *(str(word) for option in options.items() if option[1] is not None for word in option)]


def start_runtime(box, bundle=None, *, agent=None, server=None, **client_options):
    return McpClient(runtime_command(box, bundle, agent=agent, server=server), **client_options)
