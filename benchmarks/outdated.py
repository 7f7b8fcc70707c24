"""The wall time of `outdated` for 100 pins, as a multiple of one pin's. Exits with 1 if a target is missed.

The real npm, uv and git ask indexes on loopback, which take 100 ms over each answer. npm and uv must be on PATH.
"""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from measure import AGENTFORM, Budgets, machine, print_table, scratch_home, verdict

RUNS, MANY, TIMES_ONE, DELAY = 3, 100, 15, 0.1


class Index(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(DELAY)
        _, kind, name, *_ = self.path.split("/")
        media, body = _answer(kind, name)
        self.send_response(200)
        self.send_header("Content-Type", media)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def _answer(kind: str, name: str) -> tuple[str, str]:
    if kind == "npm":
        versions = {each: {"name": name, "version": each} for each in ("1.0.0", "2.0.0")}
        return "application/json", json.dumps({"name": name, "dist-tags": {"latest": "2.0.0"}, "versions": versions})
    if kind == "pypi":
        return "text/html", f'<a href="/files/{name}-2.0.0-py3-none-any.whl" data-core-metadata="true">x</a>'
    if kind == "files":
        return "text/plain", f"Metadata-Version: 2.1\nName: {name.partition('-')[0]}\nVersion: 2.0.0\n"
    if kind == "git":
        return "text/plain", f"{hashlib.sha1(name.encode()).hexdigest()}\tHEAD\n"
    return "application/json", json.dumps({"server": {"name": "example/p", "version": "2"}})


def section(kind: str, count: int, url: str) -> dict[str, object]:
    if kind == "git":
        return {"rules": [{"git": f"{url}/git/p{n}", "ref": "0" * 40} for n in range(count)]}
    forms = {"npm": ("npx", "@"), "pypi": ("uvx", "==")}
    command, mark = forms.get(kind, ("server", ""))
    more = {} if kind in forms else {"from_registry": "example/p@1"}
    return {"servers": {f"s{n}": {"command": command, "args": [f"p{n}{mark}1.0.0"], **more} for n in range(count)}}


def seconds(kind: str, count: int, url: str) -> float:
    with scratch_home() as home:
        manifest = {"version": 1, "agents": ["codex"], "registry": url, **section(kind, count, url)}
        home.write("agentform.yaml", json.dumps(manifest))
        indexes = {"npm_config_registry": f"{url}/npm/", "UV_DEFAULT_INDEX": f"{url}/pypi"}
        env, started = home.environment(PATH=os.environ["PATH"], **indexes), time.perf_counter()
        done = subprocess.run([AGENTFORM, "outdated", "--json"], cwd=home.path, env=env, capture_output=True)
        if [each["state"] for each in json.loads(done.stdout)["pins"]] != ["behind"] * count:
            sys.exit(f"Not every pin was found to be behind: {done.stdout[:600]}")
        return time.perf_counter() - started


def main() -> int:
    if not all(map(shutil.which, ("npm", "uv"))):  # Without uv, pip would ask its usual index.
        sys.exit("Put npm and uv on PATH.")
    print(machine(), end="\n\n")
    ThreadingHTTPServer.request_queue_size = 128
    rows: dict[str, list[float | None]] = {}
    budgets: Budgets = {}
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for kind in ("npm", "pypi", "registry", "git"):
            one, many = (statistics.median(seconds(kind, count, url) for _ in range(RUNS)) for count in (1, MANY))
            rows[kind], budgets[f"{kind}, times one pin"] = [one, many], (many / one, TIMES_ONE)
        server.shutdown()
    print_table("Wall seconds", ["1 pin", f"{MANY} pins"], rows)
    return verdict(budgets)


if __name__ == "__main__":
    sys.exit(main())
