"""A model on loopback that keeps what it is sent, calls no tool, and says only that it is done."""

import gzip
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

_DONE = "Done."
_MOST_BYTES = 64 * 1024 * 1024


def _events(path: str) -> list[Json] | None:
    """One finished turn in each vendor's stream."""
    if path.endswith("/messages"):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message: Json = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in", "content": []}
        return [
            {"type": "message_start", "message": {**message, "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": _DONE}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]
    if path.endswith("/responses"):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": _DONE}]}
        return [
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}},
        ]
    if path.endswith("/chat/completions"):
        chunk: Json = {"id": "chat_1", "object": "chat.completion.chunk", "created": 0, "model": "stand-in"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return [
            {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", "content": _DONE}}]},
            {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage},
        ]
    if path.endswith(":streamGenerateContent"):
        return [{"candidates": [{"content": {"role": "model", "parts": [{"text": _DONE}]}, "finishReason": "STOP"}]}]
    return None


class StandIn:
    """A context, for one agent."""

    def __init__(self) -> None:
        self.key, self.requests = f"stand-in-{secrets.token_hex(8)}", list[Json]()
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body, path = (
                    self.rfile.read(min(int(self.headers["Content-Length"] or 0), _MOST_BYTES)),
                    urlsplit(self.path).path,
                )
                try:
                    request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
                except (ValueError, OSError):
                    return self.send_error(400)
                if (events := _events(path)) is None:
                    return self.send_error(404)
                requests.append(request)
                is_chat = path.endswith("/chat/completions")
                kind, text = "text/event-stream", "".join(map(_as_sent, events)) + "data: [DONE]\n\n" * is_chat
                if is_chat and not request.get("stream"):
                    choice = {"index": 0, "message": {"role": "assistant", "content": _DONE}, "finish_reason": "stop"}
                    kind, text = (
                        "application/json",
                        json.dumps(events[-1] | {"object": "chat.completion", "choices": [choice]}),
                    )
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.end_headers()
                self.wfile.write(text.encode())
                return None

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda request, client_address: None  # An agent may hang up at any time.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> "StandIn":
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def first_request(self) -> Json | None:
        """Side requests, as for a title, offer no tools."""
        return next((each for each in self.requests if each.get("tools")), None) or max(
            self.requests, key=lambda each: len(str(each)), default=None
        )


def _as_sent(event: Json) -> str:
    return f"event: {event.get('type')}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n"
