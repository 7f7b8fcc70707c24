"""A model on loopback that makes a fixed list of tool calls, one a turn, and then stops.

It reads `{"key": ..., "calls": [[name, arguments], ...], "errands": {task: calls}}` as one line, and prints its port.
A conversation in which the user gave one of those tasks is a subagent's, and follows that task's calls. For each turn
it appends the whole request, its task, the tools on offer and the results so far to the file named by its argument.

Among a call's arguments, `{"$from": PATTERN}` stands for the JSON that the pattern's group matches in the latest
result: so the model can do what a notice tells it to.
"""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from mock_model_apis import BY_PATH_ENDING

KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")


def filled(value, result):
    if isinstance(value, list):
        return [filled(each, result) for each in value]
    if not isinstance(value, dict):
        return value
    if "$from" in value:
        return json.loads(found[1]) if (found := re.search(value["$from"], result)) else {}
    return {key: filled(each, result) for key, each in value.items()}


def serve(report, key, calls, errands):
    reporting = threading.Lock()

    def next_turn(api, request):
        tools, results = api.tools(request), api.results(request)
        task = next((task for task in errands if any(task in text for text in api.said(request))), None)
        # Without tools, it is the agent's own side request, such as for the session's title.
        if not tools and not task:
            return api.finish()
        with reporting, open(report, "a", encoding="utf-8") as file:
            file.write(json.dumps({"task": task, "tools": tools, "results": results, "request": request}) + "\n")
        script = errands[task] if task else calls
        # The conversation says how far the script has come, so a retried request gets the same answer.
        if (step := len(results)) >= len(script):
            return api.finish()
        name, arguments = script[step]
        return api.call(f"call_{step}", name, filled(arguments, results[-1] if results else ""))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            path = urlsplit(self.path).path
            api = next((api for ending, api in BY_PATH_ENDING.items() if path.endswith(ending)), None)
            if api is None:
                self.send_error(404)
            elif key not in (self.headers.get(name, "").removeprefix("Bearer ") for name in KEY_HEADERS):
                self.send_error(401)
            else:
                self.stream(next_turn(api, json.loads(body)))

        def stream(self, events):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events:
                label = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{label}data: {json.dumps(event)}\n\n".encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(sys.argv[1], **json.loads(sys.stdin.readline()))
