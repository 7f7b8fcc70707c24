import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from agentform.cli.views.dashboard import Dashboard
from agentform.gateway.bundle import CYCLE, Bundle
from agentform.gateway.monitoring import control
from agentform.gateway.monitoring.control_client import ask, gateway_cards, survey
from agentform.gateway.monitoring.monitor import CallRecord, Monitor
from support import posix_only
from support.hubs import call, server
from support.mcp_client import PATIENCE, start_runtime, text_of


def cache(box):
    return box.home / ".cache" / "agentform"


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.02)


async def paused_monitor(folder):
    monitor = Monitor(folder, {"agent": "codex"}, lambda: {"servers": {"[red]a": {"state": "running"}}}, lambda: True)
    monitor.start()
    monitor.event({"kind": "pause", "breaker": "cycle"})
    await until(lambda: gateway_cards(folder))
    return monitor, gateway_cards(folder)[0]


def pausing(box):
    return Bundle(servers=[server(box, "notes")], breakers={"cycle": {**CYCLE, "action": "pause"}})


def loop_until_paused(client):
    assert any(call(client, "notes__echo", {"text": text}).get("isError") for text in "ab" * 5)


def cells(table):
    return [cell.plain for row in table.shown for cell in row]


def test_resume_says_what_it_lifted(box):
    with start_runtime(box, pausing(box)) as client:
        loop_until_paused(client)
        asyncio.run(until(lambda: gateway_cards(cache(box))))
        assert box.run("resume", "-f", "other.yaml", "--json").json["resumed"] == []
        said = box.run("resume").out
        assert "Resumed" in said and "cycle" in said
        assert text_of(call(client, "notes__echo", {"text": "on"})) == "on"
        assert "Nothing is paused: 1 gateway" in box.run("resume").out
    assert list(control.control_folder(cache(box)).iterdir()) == []


@pytest.mark.parametrize("keys", ["rq", "RQ"])
def test_the_dashboard_follows_a_later_gateway_resumes_it_and_quits(box, keys):
    async def watch():
        app = Dashboard(cache(box), None)
        async with app.run_test(size=(120, 30)) as pilot:
            assert "0 gateways" in str(app.summary.content)
            with start_runtime(box, pausing(box)) as client:
                loop_until_paused(client)
                await until(lambda: "PAUSED" in str(app.summary.content) and "cycle" in cells(app.calls))
                assert {"notes", "running"} <= set(cells(app.servers))
                assert "notes/echo" in cells(app.calls)
                await pilot.press(keys[0])
                await until(lambda: "PAUSED" not in str(app.summary.content))
                assert text_of(call(client, "notes__echo", {"text": "on"})) == "on"
            await until(lambda: not app.servers.shown)
            await pilot.press(keys[1])
            assert app.return_code == 0

    asyncio.run(watch())


def test_names_are_plain_text(box):
    async def watch():
        monitor, _ = await paused_monitor(cache(box))
        monitor.record(CallRecord(server="[red]a", tool="[/]\x1b[2J", way="typed"))
        monitor.event({"kind": "similarity", "breaker": "stagnation", "tool": "[@click=app.quit]b", "score": 0.912})
        app = Dashboard(cache(box), None)
        async with app.run_test(size=(120, 30)) as pilot:
            await until(lambda: app.calls.shown)
            await pilot.pause()
            picture = app.export_screenshot()
        await monitor.close()
        assert all(text in picture for text in ("[red]a/[/]\\x1b[2J", "[@click=app.quit]b", "0.91"))

    asyncio.run(watch())


def test_the_dashboard_needs_a_terminal(box):
    assert "needs a terminal" in box.run("dashboard", code=1).err


def test_other_commands_do_not_import_textual():
    subprocess.run(
        [sys.executable, "-c", "import sys, agentform.cli.main; sys.exit('textual' in sys.modules)"], check=True
    )


@posix_only
def test_a_long_cache_path_still_gets_a_private_socket(box):
    async def check():
        monitor, card = await paused_monitor(box.home / ("long" * 40))
        path = Path(json.loads(card.read_text())["path"])
        modes = [each.stat().st_mode & 0o777 for each in (card, card.parent, path, path.parent)]
        answer = await ask(card, "status")
        await monitor.close()
        assert modes == [0o600, 0o700, 0o600, 0o700]
        assert answer["label"] == {"agent": "codex"}
        assert not path.parent.exists()

    asyncio.run(check())


@pytest.mark.parametrize("unix", [pytest.param(True, marks=posix_only), False])
def test_only_the_token_is_answered(box, monkeypatch, unix):
    monkeypatch.setattr(control, "HAS_UNIX_SOCKETS", unix)

    async def check():
        monitor, card = await paused_monitor(cache(box))
        wrong = box.write("wrong.json", json.dumps({**json.loads(card.read_text()), "token": "wrong"}))
        answers = [await ask(each, "resume") for each in (wrong, card)]
        await monitor.close()
        assert answers[0] is None and answers[1]["resumed"]

    asyncio.run(check())


@posix_only
def test_a_reader_that_never_reads_holds_nothing_up(box):
    async def check():
        monitor, card = await paused_monitor(cache(box))
        for _ in range(200):
            monitor.record(CallRecord(server="a", tool="b" * 5000, way="typed"))
        address = json.loads(card.read_text())
        _, idler = await asyncio.open_unix_connection(address["path"])
        idler.write(json.dumps({"token": address["token"], "command": "status", "since": 0}).encode() + b"\n")
        answer = await ask(card, "status", since=0)
        await monitor.close()
        idler.close()
        assert len(answer["recent"]) == 200

    asyncio.run(check())


@posix_only
def test_a_killed_gateway_is_cleared(box):
    with start_runtime(box, Bundle()) as client:
        asyncio.run(until(lambda: gateway_cards(cache(box))))
        path = Path(json.loads(gateway_cards(cache(box))[0].read_text())["path"])
        client.process.kill()
    assert asyncio.run(survey(cache(box), None)) == {}
    assert not gateway_cards(cache(box)) and not path.exists()
