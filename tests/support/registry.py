"""A stand-in for the MCP Registry, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PAGE = 2


def entry(name, version="1.0.0", status="active", **more):
    official = {"status": status, "publishedAt": "2026-01-01T00:00:00Z", "isLatest": True}
    server = {"name": f"io.example/{name}", "description": f"Serves {name}.", "version": version, **more}
    return {"server": server, "_meta": {"io.modelcontextprotocol.registry/official": official}}


def package(kind, identifier, version="1.0.0", **more):
    return {"registryType": kind, "identifier": identifier, "version": version, "transport": {"type": "stdio"}, **more}


class StandInRegistry(ThreadingHTTPServer):
    """A name's last entry is its latest. Each of `faults` answers one request: (status, body), or None to hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.entries, self.faults, self.exchanges, self.over = [], [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.over.set()
        self.shutdown()
        self.server_close()

    def answer(self, parts, query):
        latest = {each["server"]["name"]: each for each in self.entries}
        if parts == ["v0.1", "servers"]:
            rows = [each for name, each in latest.items() if query["search"] in name.lower()]
            start = int(query.get("cursor", 0))
            more = {"nextCursor": str(start + PAGE)} if rows[start + PAGE :] else {}
            page = rows[start : start + PAGE]
            return 200, {"servers": page, "metadata": {"count": len(page), **more}}
        _, _, name, _, version = parts
        named = [each for each in self.entries if each["server"]["name"] == name]
        found = [each for each in named if version in ("latest", each["server"]["version"])]
        return (200, found[-1]) if found else (404, {"error": "Server not found"})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if not self.server.faults:
            parts, query = [unquote(part) for part in url.path.split("/")[1:]], dict(parse_qsl(url.query))
            status, reply = self.server.answer(parts, query)
            self.server.exchanges.append((parts, query, status, reply))
            body = json.dumps(reply).encode()
        elif fault := self.server.faults.pop(0):
            status, body = fault
        else:
            self.server.over.wait(60)
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
