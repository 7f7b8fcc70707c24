"""The runtime's peak memory while a 50 MB result passes. Run with -s to see the figures."""

import re
import sys
from pathlib import Path

import pytest

from agentform.gateway.bundle import DEFAULT_BREAKERS, DEFAULT_LIMIT, Bundle, ServerSpec
from support.mcp_client import start_runtime, text_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")

SIZE = 50_000_000
SERVER = f"""
import json, sys
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        result = {{"capabilities": {{"tools": {{}}}}, "tools": [{{"name": "read"}}]}}
        if message["method"] == "tools/call":
            row = message["params"]["arguments"]["row"]
            result = {{"content": [{{"type": "text", "text": row * ({SIZE} // len(row.encode()))}}]}}
        reply = json.dumps({{"jsonrpc": "2.0", "id": message["id"], "result": result}}, ensure_ascii=False)
        sys.stdout.buffer.write(reply.encode() + b"\\n")
        sys.stdout.flush()
"""
GUARDED = {
    "guards": {"credentials": "redact", "injection": "warn"},
    "breakers": DEFAULT_BREAKERS,
    "policies": [{"match": "*", "limit": DEFAULT_LIMIT}],
}
ROWS = {
    "ascii": "The build of module seven finished with no warnings, and its output was kept.\n",
    "dashes": "The build of module seven finished — with no warnings, and its output was kept.\n",
}


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("settings", [{}, GUARDED], ids=["plain", "guarded"])
@pytest.mark.parametrize(("wrapped", "name"), [("a", "read"), (None, "a__read")], ids=["wrap", "gateway"])
def test_a_50_mb_result_stays_under_250_mb(box, wrapped, name, settings, row):
    spec = ServerSpec(name="a", command=sys.executable, args=["-c", SERVER])
    with start_runtime(box, Bundle(servers=[spec], **settings), server=wrapped, cold=True) as client:
        text = text_of(client.call(name, {"row": ROWS[row]}))
        status = Path(f"/proc/{client.process.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
    print(f"{peak:.0f} MB")
    assert text.startswith(ROWS[row])
    assert "was cut" in text if settings else len(text.encode()) > SIZE * 0.99
    assert peak < 250
