import pytest

from support.rendering import entry, fields, refused

URL = "https://mcp.example.com/mcp"
LOCAL = {"command": "run", "args": ["a"], "env": {"A": "1"}}
BEARER = {"Authorization": "Bearer ${T}"}


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("claude-code", {"type": "stdio", **LOCAL}),
        ("codex", LOCAL),
        ("gemini", LOCAL),
        ("opencode", {"type": "local", "command": ["run", "a"], "environment": {"A": "1"}}),
        ("cursor", {"type": "stdio", **LOCAL}),
        ("vscode", {"type": "stdio", **LOCAL}),
        ("claude-desktop", LOCAL),
        ("zed", LOCAL),
        ("goose", {"name": "x", "type": "stdio", "cmd": "run", "args": ["a"], "envs": {"A": "1"}, "enabled": True}),
    ],
)
def test_local_server(agent, expected):
    assert list(entry(agent, **LOCAL).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("claude-code", {"type": "http", "url": URL, "headers": BEARER}),
        ("codex", {"url": URL, "bearer_token_env_var": "T"}),
        ("gemini", {"type": "http", "url": URL, "headers": BEARER}),
        ("opencode", {"type": "remote", "url": URL, "headers": {"Authorization": "Bearer {env:T}"}}),
        ("cursor", {"url": URL, "headers": {"Authorization": "Bearer ${env:T}"}}),
        ("vscode", {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${env:T}"}}),
        (
            "goose",
            {"name": "x", "type": "streamable_http", "uri": URL, "headers": BEARER, "env_keys": ["T"], "enabled": True},
        ),
    ],
)
def test_remote_server_with_a_token(agent, expected):
    assert entry(agent, url=URL, headers=BEARER) == expected


def test_args_is_one_field_and_env_is_one_per_key():
    assert fields("zed", env={"A": "1", "B": ""}) == {
        ("command",): "run",
        ("args",): [],
        ("env", "A"): "1",
        ("env", "B"): "",
    }


def test_codex_forwards_variables_by_name():
    local = entry("codex", env={"B": "${B}", "A": "${A}", "C": "$HOME"})
    assert (local["env_vars"], local["env"]) == (["A", "B"], {"C": "$HOME"})
    remote = entry("codex", url=URL, headers={"X-Key": "${K}", "X-Team": "a"})
    assert (remote["env_http_headers"], remote["http_headers"]) == ({"X-Key": "K"}, {"X-Team": "a"})


def test_goose_lists_what_its_references_read():
    rendered = entry("goose", env={"A": "${A}"}, cwd="${B}/$C")
    assert (rendered["env_keys"], rendered["cwd"], "envs" in rendered) == (["A", "B"], "${B}/$C", False)


@pytest.mark.parametrize("agent", ["claude-code", "gemini"])
def test_a_default_is_kept_as_typed(agent):
    assert entry(agent, args=["${DEFAULT:-NAME}", "${A:-}"])["args"] == ["${DEFAULT:-NAME}", "${A:-}"]


@pytest.mark.parametrize(
    ("agent", "settings", "field"),
    [
        ("codex", {"url": URL, "transport": "sse"}, ("transport",)),
        ("zed", {"url": URL, "transport": "sse"}, ("transport",)),
        ("goose", {"url": URL, "transport": "sse"}, ("transport",)),
        ("claude-desktop", {"url": URL}, ("url",)),
        ("claude-code", {"cwd": "/srv"}, ("cwd",)),
        ("cursor", {"timeout": 5}, ("timeout",)),
        ("claude-code", {"timeout": 0.5}, ("timeout",)),
        ("zed", {"timeout": 601}, ("timeout",)),
        ("goose", {"timeout": 1.5}, ("timeout",)),
        ("codex", {"name": "a b"}, ()),
        ("claude-code", {"name": "workspace"}, ()),
        ("zed", {"args": ["a", "${A}${B}"]}, ("args", 1)),
        ("codex", {"env": {"A": "${B}"}}, ("env", "A")),
        ("codex", {"env": {"A": "${A:-d}"}}, ("env", "A")),
        ("codex", {"url": "${A}"}, ("url",)),
        ("codex", {"url": URL, "headers": {"Authorization": "Basic ${A}"}}, ("headers", "Authorization")),
        ("opencode", {"command": "${A:-d}"}, ("command",)),
        ("goose", {"args": ["${A}"]}, ("args", 0)),
        ("goose", {"env": {"a": "${a}"}}, ("env", "a")),
        ("goose", {"env": {"Path": "/bin"}}, ("env", "Path")),
        ("goose", {"cwd": "${TEMP}"}, ("cwd",)),
        ("gemini", {"env": {"PYTHONPATH": "src"}}, ("env", "PYTHONPATH")),
        ("claude-code", {"url": URL, "headers": {"X": "${ANTHROPIC_API_KEY}"}}, ("headers", "X")),
        ("claude-code", {"url": "${npm_token}"}, ("url",)),
        ("claude-code", {"env": {"A": "${CLAUDE_CODE_OAUTH_TOKEN}"}}, ("env", "A")),
    ],
)
def test_refusals(agent, settings, field):
    assert refused(agent, **settings) == [field]


def test_all_problems_come_at_once():
    found = refused("claude-desktop", args=["${A}"], cwd="/srv", env={"B": "${B}"}, timeout=5)
    assert found == [("args", 0), ("cwd",), ("env", "B"), ("timeout",)]


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("claude-code", "$${X}"),
        ("gemini", "$HOME"),
        ("gemini", "a\\$"),
        ("gemini", "${A:-$HOME}"),
        ("opencode", "{env:X}"),
        ("opencode", "{file:~/notes}"),
        ("opencode", "{env:${A}}"),
        ("vscode", "$${input:key}"),
        ("cursor", "$${userHome}"),
    ],
)
def test_literal_text_that_the_agent_would_expand_is_refused(agent, text):
    assert refused(agent, env={"A": text}) == [("env", "A")]


def test_literal_text_is_refused_only_where_the_agent_would_change_it():
    assert entry("claude-code", args=["$HOME", "$${a.b}"])["args"] == ["$HOME", "${a.b}"]
    assert entry("gemini", args=["a\\$"], env={"A": "%B%"})["env"] == {"A": "%B%"}
    assert refused("gemini", env={"A": "%B%"}, os="windows") == [("env", "A")]
    assert refused("goose", url=URL + "?$T", headers=BEARER) == [("url",)]


@pytest.mark.parametrize(
    ("agent", "seconds", "key", "written"),
    [
        ("claude-code", 60.0, "timeout", "60000"),
        ("gemini", 1.1, "timeout", "1100"),
        ("opencode", 2, "timeout", "2000"),
        ("codex", 60.0, "tool_timeout_sec", "60"),
        ("codex", 1.5, "tool_timeout_sec", "1.5"),
        ("zed", 60.0, "timeout", "60"),
    ],
)
def test_timeout_is_in_the_agents_unit(agent, seconds, key, written):
    assert repr(entry(agent, timeout=seconds)[key]) == written


def test_a_disabled_server_is_switched_off_or_left_out():
    for agent in ("codex", "opencode", "zed", "goose"):
        assert entry(agent, enabled=False)["enabled"] is False
    for agent in ("claude-code", "gemini", "cursor", "vscode", "claude-desktop"):
        assert entry(agent, enabled=False) is None
    assert entry("zed", enabled=False, cwd="/srv") is None


def test_extra_translates_references_and_passes_native_syntax():
    extra = {"vscode": {"env": {"KEY": "$${input:key}"}, "dev": {"watch": [{"path": "${A}"}]}}}
    rendered = entry("vscode", env={"A": "1"}, extra=extra)
    assert rendered["env"] == {"A": "1", "KEY": "${input:key}"}
    assert rendered["dev"] == {"watch": [{"path": "${env:A}"}]}


@pytest.mark.parametrize(
    ("extra", "path"),
    [
        ({"command": "other"}, ("command",)),
        ({"args": {"a": 1}}, ("args", "a")),
        ({"env": {}}, ("env",)),
        ({"http_headers": {"X": "1"}}, ("http_headers", "X")),
        ({"a": [1, None]}, ("a", 1)),
        ({"a": "${A}"}, ("a",)),
    ],
)
def test_extra_refusals(extra, path):
    assert refused("codex", args=["a"], env={"A": "1"}, extra={"codex": extra}) == [("extra", "codex", *path)]


@pytest.mark.parametrize(
    ("agent", "cwd", "expected"),
    [
        ("vscode", "./db", ("${workspaceFolder}/bin/s", "${workspaceFolder}/db")),
        ("vscode", ".", ("${workspaceFolder}/bin/s", "${workspaceFolder}")),
        ("vscode", "${A}/db", ("${workspaceFolder}/bin/s", "${env:A}/db")),
        ("cursor", None, ("${workspaceFolder}/bin/s", None)),
        ("codex", None, ("./bin/s", None)),
        ("codex", ".", ("./bin/s", ".")),
        ("codex", "./a/b/", ("../../bin/s", "./a/b/")),
    ],
)
def test_relative_paths_start_at_the_project_root(agent, cwd, expected):
    rendered = entry(agent, command="./bin/s", cwd=cwd, scope="project")
    assert (rendered["command"], rendered.get("cwd")) == expected


@pytest.mark.parametrize("cwd", ["/srv", "../sibling", "a/${A}"])
def test_a_relative_command_needs_a_known_way_back_from_cwd(cwd):
    assert refused("gemini", command="./s", cwd=cwd, scope="project") == [("command",)]


@pytest.mark.parametrize("command", ["npx", "/bin/s", "C:/bin/s"])
def test_other_commands_are_not_tied_to_the_project(command):
    assert entry("vscode", command=command, scope="project")["command"] == command


def test_cmd_is_added_only_where_windows_needs_it():
    npx = {"command": "npx", "args": ["-y", "C:\\My Files"]}
    assert entry("claude-code", os="windows", **npx) == {
        "type": "stdio",
        "command": "cmd",
        "args": ["/d", "/c", "npx", "-y", "C:\\My Files"],
    }
    assert entry("claude-code", os="linux", **npx)["command"] == "npx"
    assert entry("codex", os="windows", **npx)["command"] == "npx"
    assert entry("claude-code", os="windows", command="uvx")["command"] == "uvx"


@pytest.mark.parametrize("argument", ["a&b", "pkg@^1", "%PATH%", '"', "a\nb", "${A}"])
def test_arguments_that_cmd_would_interpret_are_refused(argument):
    assert refused("claude-code", os="windows", command="npx.CMD", args=["-y", argument]) == [("args", 1)]
