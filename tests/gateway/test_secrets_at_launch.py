import json
import os
import sys

import pytest

from agentform.gateway.bundle import Bundle, ServerSpec
from agentform.gateway.core.masking import Masker
from agentform.gateway.upstream import launch
from agentform.gateway.upstream.child import StderrTail
from agentform.gateway.upstream.server import Upstream, UpstreamError
from support import posix_only
from support.upstreams import Scripted, in_loop, is_gone, until

SECRET = "s3cret-value-0451"


@posix_only
@in_loop
async def test_references_and_commands_are_filled_in(box, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("BLANK", "")
    monkeypatch.chdir(box.home)
    (box.folder / "key").write_text("from-${TOKEN}\n")
    env = {"A": "Bearer ${TOKEN}", "B": "${BLANK:-default}", "C": "$${TOKEN}", "D": "${MAYBE}", "E": "${HOME}"}
    env_from = {"KEY": "cat - key", "LISTED": ["echo", "a $b"], "FAILS": "exit 1"}
    async with Scripted(box, "--key=${KEY}", env=env, env_from=env_from, allow_empty=["MAYBE", "FAILS"]) as server:
        seen = json.loads(await server.text("env"))
    expected = [f"Bearer {SECRET}", "default", "${TOKEN}", "", str(box.home), "from-${TOKEN}", "a $b", ""]
    assert [seen["environ"][name] for name in (*env, *env_from)] == expected
    assert seen["argv"][-1] == "--key=from-${TOKEN}"
    assert set(server.injected) == {SECRET, "from-${TOKEN}", "a $b"}


@posix_only
@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"env": {"A": "${UNSET}"}}, "UNSET is not set"),
        ({"env": {"A": "${BLANK}"}}, "BLANK is not set, or empty"),
        ({"env_from": {"KEY": f"echo {SECRET}; echo {SECRET} >&2; exit 4"}}, "KEY failed with exit code 4"),
        ({"env_from": {"KEY": "echo vault locked >&2; exit 1"}}, "stderr ends:\nvault locked"),
        ({"env_from": {"KEY": "echo + key=a1b2c3d4e5f6g7h8i9 >&2; exit 1"}}, r"key=\*\*\*$"),
        ({"env_from": {"A": "echo plain-word", "KEY": "echo got plain-word >&2"}}, r"got \*\*\*$"),
        ({"env_from": {"KEY": "echo"}}, "KEY printed nothing"),
        ({"env_from": {"KEY": ["no-such-program"]}}, "KEY did not start"),
        ({"env_from": {"KEY": r"printf 'a\000b'"}}, "cannot pass on"),
    ],
)
@in_loop
async def test_a_missing_value_refuses_the_start(box, monkeypatch, settings, reason):
    monkeypatch.setenv("BLANK", "")
    async with Scripted(box, **settings) as server:
        with pytest.raises(UpstreamError, match=reason) as caught:
            await server.connect(None)
    assert SECRET not in str(caught.value)
    assert server.starts == 0


@posix_only
@in_loop
async def test_a_slow_command_is_ended_with_its_group(box):
    async with Scripted(box, env_from={"KEY": "sleep 60 & echo $! > pid; wait"}, start_timeout=0.5) as server:
        with pytest.raises(UpstreamError, match="did not finish"):
            await server.connect(None)
    await until(lambda: is_gone(int((box.folder / "pid").read_text())))


@pytest.mark.parametrize("flag", ["--fail", "--refuse"])
@in_loop
async def test_a_value_reaches_no_error_log_or_cache(box, monkeypatch, capsys, flag):
    monkeypatch.setenv("TOKEN", SECRET)
    async with Scripted(
        box, flag, "bad key $KEY", "--stderr", "bad key $KEY", env={"KEY": "${TOKEN}"}, debug=True
    ) as server:
        with pytest.raises(UpstreamError, match=r"bad key \*\*\*") as caught:
            await server.connect(None)
    printed = capsys.readouterr().err
    assert "[demo] bad key ***" in printed
    kept = [path.read_text() for path in box.home.rglob("*") if path.is_file()]
    assert SECRET not in str([caught.value, server.status(), printed, kept])


@in_loop
async def test_a_server_gets_only_its_own_variables(box, monkeypatch):
    for name in ("MINE", "THEIRS", "PLAIN", launch.FALLBACK_PATH):
        monkeypatch.setenv(name, name.lower())
    async with Scripted(box, "${MINE}", private=["MINE", "THEIRS", "HOME", "PATH"]) as server:
        seen = json.loads(await server.text("env"))["environ"]
    assert seen.keys() >= {"MINE", "PLAIN", "HOME"}
    assert not seen.keys() & {"THEIRS", launch.FALLBACK_PATH}
    assert seen["PATH"] == os.environ["PATH"] + os.pathsep + launch.FALLBACK_PATH.lower()


@pytest.mark.parametrize("size", [1, 7, 9000])
def test_no_cut_of_stderr_leaves_part_of_a_secret(capsys, size):
    tail = StderrTail(Masker([SECRET, "first-line\nsecond-line"]))
    tail.echo_as = "demo"
    data = (f"{SECRET} " * 1000 + "first-line\nsecond-line").encode()
    for start in range(0, len(data), size):
        tail.feed(data[start : start + size])
    tail.flush()
    assert set((capsys.readouterr().err + tail.telling_end()).replace("[demo]", "")) == set("* \n")


@pytest.mark.parametrize(
    ("name", "value", "stays"),
    [
        ("AWS_REGION", "eu-west-1", True),
        ("PGPASSWORD", "postgres", True),
        ("PROJECT_KEY", "PLATFORM", True),
        ("LOG_LEVEL", "debug", True),
        ("DB_PORT", "5432", True),
        ("PGPASSWORD", "sunshine", False),
        ("VERBOSE", "true", True),
        ("PHRASE", "sunshine", False),
        ("PIN", "4471", False),
        ("SEED", "river stone apple", False),
        ("DATABASE_URL", "postgres://ada:sunshine@db/shop", False),
        ("API_URL", "https://api.test/v1?k=ab1", False),
        ("API_URL", "https://api.test/q7Zx91Lm/mcp", False),
    ],
)
@in_loop
async def test_a_start_error_keeps_ordinary_values(box, monkeypatch, name, value, stays):
    monkeypatch.setenv(name, value)
    code = "import os, sys; sys.exit('no luck with ' + os.environ['GIVEN'])"
    spec = ServerSpec(name="s", command=sys.executable, args=("-c", code), env={"GIVEN": f"${{{name}}}"})
    server = Upstream(spec, Bundle(), box.home, lambda *_: None)
    with pytest.raises(UpstreamError) as failure:
        await server.connect(None)
    assert f"no luck with {value if stays else '***'}" in str(failure.value)
