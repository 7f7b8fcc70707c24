import codecs
import hashlib
import json
import random

import pytest
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from agentform.schema.diagnostics import Refusal
from agentform.schema.loading.loader import MAX_MANIFEST_BYTES, load_manifest
from agentform.schema.loading.yaml_nodes import compose, to_value
from agentform.schema.manifest.json_schema import manifest_json_schema

HEAD = "version: 1\nagents: [claude-code, codex]\n"
SCHEMA = manifest_json_schema(["claude-code", "codex", "gemini"], ["codex"], ["roo", "opencode"])
FULL = """\
version: 1
name: café
agents: [claude-code, codex]
vars: {code: "${path.home}/code"}
profiles:
  work: {vars: {code: /srv/code}}
servers:
  files:
    command: npx
    args: [-y, "${var.code}"]
    env:
      A: b
  github:
    url: https://example.com/mcp
    headers: {Authorization: "Bearer ${TOKEN}"}
    agents: [codex]
    timeout: 60s
    when: {profile: work, os: [linux]}
    extra: {codex: {startup_timeout_sec: 20}}
"""


def server(body):
    return f"{HEAD}servers:\n  s: {{{body}}}\n"


@pytest.fixture
def load(box):
    return lambda content: load_manifest(box.manifest(content))


@pytest.fixture
def report(load):
    def diagnostics(content):
        try:
            return load(content).diagnostics
        except Refusal as refusal:
            return refusal.diagnostics

    return diagnostics


def place(location):
    return location.line, location.column


def test_a_full_manifest(load):
    source = load(FULL)
    github = source.manifest.servers["github"]
    assert source.diagnostics == ()
    assert source.digest == hashlib.sha256(FULL.encode()).hexdigest()
    assert (source.manifest.scope, list(source.manifest.agents)) == ("user", ["claude-code", "codex"])
    assert github.headers == {"Authorization": "Bearer ${TOKEN}"}
    assert (github.timeout, github.when.profile, github.when.os) == (60, ["work"], ["linux"])
    with pytest.raises(ValidationError):
        github.url = "x"


def test_locate_finds_the_nearest_place(load):
    source = load(FULL)
    assert source.locate().file == str(source.path)
    assert place(source.locate("agents", "codex")) == place(source.locate("agents", "codex", "path")) == (3, 23)
    assert place(source.locate("servers", "files", "args", 1)) == (10, 16)
    assert place(source.locate("servers", "files", "args", 9)) == (10, 5)
    assert place(source.locate("servers", "files", "cwd")) == (8, 3)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_ends(load, encoding, bom, newline):
    source = load((bom + FULL.replace("\n", newline)).encode(encoding))
    assert source.manifest == load(FULL).manifest
    assert place(source.locate("servers", "files", "command")) == (9, 14)


@pytest.mark.parametrize(
    ("content", "code", "where"),
    [
        (FULL.encode("cp1252"), "bad-encoding", (2, 10)),
        (b"\0\0\0a\xff\xff\xff\xff", "bad-encoding", (1, 2)),
        (codecs.BOM_UTF16_LE + b"a\0b", "bad-encoding", (1, 2)),
        (b"# note\n", "empty-manifest", (1, 1)),
        (b"- a\n", "wrong-type", (1, 1)),
        (b"version: 1\n\tagents: [codex]\n", "bad-yaml", (2, 1)),
        (b"version: 1\n", "missing-key", (1, 1)),
        (b"version: 1\nagents: []\n", "invalid-value", (2, 1)),
        (b"version: 2\nagents: [codex]\nnovelty: 1\n", "newer-manifest", (1, 10)),
        (b"#" * (MAX_MANIFEST_BYTES + 1), "manifest-too-large", (None, None)),
    ],
    ids=range(10),
)
def test_unusable_files_are_refused(load, content, code, where):
    with pytest.raises(Refusal) as caught:
        load(content)
    assert [(found.code, place(found.location)) for found in caught.value.diagnostics] == [(code, where)]


def test_unreadable_paths_are_refused(box):
    for path in (box.folder, box.folder / "absent.yaml"):
        with pytest.raises(Refusal, match="cannot read"):
            load_manifest(path)


@pytest.mark.parametrize("word", ["8080", "1.10", "no", "010", "null", "~", "true", "2024-01-02", "1e3", "0x1F", "="])
def test_unquoted_scalars_mean_the_text_typed(load, word):
    source = load(f"""
        version: 1
        name: {word}
        agents: [codex]
        vars: {{v: {word}}}
        servers:
          {word}: {{command: x, args: [{word}], env: {{A: {word}, EMPTY: }}}}
          r: {{url: "https://example.com", headers: {{A: {word}}}}}
        """)
    manifest = source.manifest
    local = manifest.servers[word]
    values = [manifest.name, manifest.vars["v"], *local.args, local.env["A"], manifest.servers["r"].headers["A"]]
    assert [(type(value), value) for value in values] == [(str, word)] * 5
    assert (local.env["EMPTY"], source.diagnostics) == ("", ())


@pytest.mark.parametrize(
    ("body", "field", "expected"),
    [
        ("timeout: 1m30s", "timeout", 90),
        ("timeout: 500ms", "timeout", 0.5),
        ("timeout: 1.5", "timeout", 1.5),
        ("timeout: 2 h", "timeout", 7200),
        ("enabled: no", "enabled", False),
        ("enabled: ", "enabled", True),
        ("cwd: ~", "cwd", "~"),
        ("cwd: null", "cwd", None),
        ("extra: {codex: {a: [1, no, true, ~, '2']}}", "extra", {"codex": {"a": [1, "no", True, None, "2"]}}),
    ],
)
def test_typed_fields(load, body, field, expected):
    assert getattr(load(server(f"command: x, {body}")).manifest.servers["s"], field) == expected


def test_anchors_and_merges(load):
    source = load(HEAD + "servers:\n  a: &a {command: x, args: &args [1.10]}\n  b: {<<: *a, command: y}\n")
    assert (source.manifest.servers["b"].command, source.manifest.servers["b"].args) == ("y", ["1.10"])


def test_a_fault_in_an_anchor_is_reported_once(load):
    source = load(HEAD + "servers:\n  a: &a {command: x, timeout: soon}\n  b: {<<: *a}\n")
    assert (len(source.diagnostics), source.manifest.servers) == (1, {})


GOOD = [
    FULL,
    HEAD + "servers:\nvars:\nprofiles:\nscope:\nname:\n",
    HEAD + "scope: project\nprofiles: {work: , home: {vars: {port: 80}}}\n",
    "version: '1'\nagents:\n  codex:\n  gemini: {path: ~/g.json}\n",
    server("command: x, args: [1, true, null, 1.10], env: {A: 1, B: }, transport: stdio, enabled: no, timeout: 5"),
    server("command: x, url: , args: , env: , headers: {}, when: , agents: , extra: {codex: }, timeout: 1m30s"),
    server("url: '${URL}', transport: sse, when: {os: linux}, enabled: false"),
    server("url: 'http://${HOST:-localhost}:80/x', headers: {X-Port: 80}"),
    server(r"command: 'C:\Program Files\nodejs\node.exe', args: ['$${input:key}']"),
]
BAD = [
    ("agents: [codex]\n", "missing-key", "version: 1"),
    ("version: one\nagents: [codex]\n", "invalid-value", "version: 1"),
    ("version: 1\nagents: codex\n", "wrong-type", "list"),
    ("version: 1\nagents: {}\n", "invalid-value", "empty"),
    ("version: 1\nagnets: [codex]\n", "unknown-key", "`agents`"),
    ("version: 1\nagents: {codex: {pth: x}}\n", "unknown-key", "`path`"),
    (HEAD + "scope: global\n", "invalid-value", "`user`"),
    (HEAD + "mcpServers: {}\n", "unknown-key", "`servers`"),
    (HEAD + "skills: [./skills]\n", "wrong-type", "`sources`"),
    (HEAD + "skills: {mode: symlink}\n", "invalid-value", "link, copy or gateway"),
    (HEAD + "skills: {agents: [zed]}\n", "unlisted-agent", "`zed`"),
    (HEAD + "skills: {agents: {codex: {exlude: x}}}\n", "unknown-key", "`exclude`"),
    (HEAD + "skills: {sources: [{git: x, branch: y}]}\n", "unknown-key", "`ref`"),
    (HEAD + "skills: {sources: [{include: x}]}\n", "path-or-git", "needs"),
    (HEAD + "plugins: [{path: x, agents: [zed]}]\n", "unlisted-agent", "`zed`"),
    (HEAD + "vars: {a b: c}\n", "invalid-name", "`a b`"),
    (HEAD + "servers: [a]\n", "wrong-type", "a map"),
    (HEAD + "servers: {s: }\n", "command-or-url", "needs"),
    *[
        (HEAD + f"servers: {{{name}: {{command: x}}}}\n", "invalid-name", "`servers`")
        for name in ("a__b", "agentform", "''", "x" * 65, r'"a\nb"')
    ],
    (server("comand: x"), "unknown-key", "`command`"),
    (server("command: x, type: stdio"), "unknown-key", "`transport`"),
    (server("command: x, disabled: true"), "unknown-key", "enabled: false"),
    (server("command: x, environment: {}"), "unknown-key", "`env`"),
    (server("command: x, autoApprove: []"), "unknown-key", "`extra`"),
    (server("command: x, url: 'https://example.com'"), "command-or-url", "both"),
    (server("command: ''"), "invalid-value", "empty"),
    (server("command: [npx, x]"), "wrong-type", "`args"),
    (server("command: x, args: -y"), "wrong-type", "a list"),
    (server("command: x, args: [a: hunter2]"), "wrong-type", "quotes"),
    (server("command: x, env: {P=hunter2}"), "invalid-name", "NAME: value"),
    (server("command: x, headers: {A: b}"), "misplaced-key", "`url`"),
    (server("command: x, transport: sse"), "wrong-transport", "`url`"),
    (server("command: x, enabled: hunter2"), "invalid-value", "true or false"),
    (server("command: x, agents: []"), "invalid-value", "empty"),
    (server("command: x, agents: [codx]"), "unlisted-agent", "`codex`"),
    (server("command: x, extra: {codx: {}}"), "unlisted-agent", "`codex`"),
    (server("command: x, when: {os: darwin}"), "invalid-value", "`macos`"),
    *[
        (server(f"command: x, timeout: {value}"), "invalid-value", "60s")
        for value in ("0", "0s", "-1", ".inf", "1e400", "hunter2", "true", "[1]")
    ],
    (server("url: example.com/hunter2"), "invalid-value", "https://"),
    (server("url: 'https://example.com', cwd: x"), "misplaced-key", "`command`"),
    (server("url: 'https://example.com', transport: streamable-http"), "invalid-value", "`http`"),
    (server(r'url: "https://example.com", headers: {A: "hunter2\nB: c"}'), "invalid-value", "line break"),
    (server("url: 'https://example.com', headers: {'A b': c}"), "invalid-name", "Name: value"),
]
BEYOND_THE_SCHEMA = [
    (HEAD + "vars: {a: '${hunter2'}\n", "bad-reference", "never closed"),
    ("version: 1\nagents: {codex: {path: '${path.x}'}}\n", "bad-reference", "${path.home}"),
    (server("command: x, extra: {codex: {a: ['${input:hunter2}']}}"), "bad-reference", "$${"),
    (server("command: x, extra: {codex: {a: .nan}}"), "invalid-value", "finite"),
    (server("command: x, agents: [gemini]"), "unlisted-agent", "`gemini`"),
    (server("command: x, when: {profile: work}"), "undefined-profile", "`work`"),
    (server(r'command: x, args: ["hunter2\0"]'), "misread-text", "NUL"),
    (server(r'command: x, args: ["hunter2\ud800"]'), "misread-text", "surrogate"),
    (server(r'command: x, extra: {codex: {"\ud800": 1}}'), "invalid-name", "surrogate"),
    (server(r'command: "C:\tools\bin"'), "misread-text", "single quotes"),
    (server("command: x, env: {P: !hunter2 }"), "misread-text", "`!`"),
    (server("command: x, env: {P: &hunter2 }"), "misread-text", "`&`"),
    (server("url: 'https://example.com', headers: {A: b, a: c}"), "invalid-name", "twice"),
]


@pytest.mark.parametrize("text", GOOD)
def test_good_manifests_pass_the_loader_and_the_schema(report, text):
    assert report(text) == ()
    Draft202012Validator(SCHEMA).validate(to_value(compose(text)))


@pytest.mark.parametrize(("text", "code", "words"), BAD + BEYOND_THE_SCHEMA)
def test_one_fault_gives_one_located_error(report, text, code, words):
    (found,) = report(text)
    assert (found.severity, found.code) == ("error", code)
    assert words in f"{found.message} {found.remedy}"
    assert found.location.line and found.location.column and found.remedy
    assert "hunter2" not in found.message + found.remedy


@pytest.mark.parametrize("text", [text for text, _, _ in BAD])
def test_the_schema_rejects_them_too(text):
    assert not Draft202012Validator(SCHEMA).is_valid(to_value(compose(text)))


def test_the_schema_is_valid_described_and_lists_the_agents():
    Draft202012Validator.check_schema(json.loads(json.dumps(SCHEMA)))
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        assert section["description"]
        assert all(key["description"] for key in section["properties"].values())
    listed, mapped = SCHEMA["properties"]["agents"]["anyOf"]
    assert listed["items"]["enum"] == list(mapped["properties"]) == ["claude-code", "codex", "gemini"]


def test_all_errors_come_at_once_with_the_valid_remainder(load):
    source = load("""
        version: 1
        agents: {codex: 3, gemini: }
        vars: {broken: "${", derived: "${var.broken}", fine: x}
        profiles: {work: 3}
        zzz: {}
        servers:
          a__b: {timeout: soon, agents: [zed]}
          needs-broken: {command: "${var.derived}"}
          stray-key: {command: "${var.fine}", trust: true, when: {profile: work}}
          misspelt-limit: {command: x, agent: [codex]}
        """)
    assert [(found.code, *place(found.location)) for found in source.diagnostics] == [
        ("wrong-type", 2, 17),
        ("bad-reference", 3, 16),
        ("wrong-type", 4, 18),
        ("unknown-key", 5, 1),
        ("command-or-url", 7, 3),
        ("invalid-name", 7, 3),
        ("invalid-value", 7, 19),
        ("unlisted-agent", 7, 34),
        ("unknown-key", 9, 39),
        ("unknown-key", 10, 32),
    ]
    manifest = source.manifest
    assert (list(manifest.agents), list(manifest.profiles)) == (["codex", "gemini"], ["work"])
    assert (manifest.vars, list(manifest.servers)) == ({"fine": "x"}, ["stray-key"])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (server("command: x, env: {API_KEY: hunter2}"), "literal-secret"),
        (server("command: x, env: {A: '${API_KEY:-hunter2}'}"), "literal-secret"),
        (server("command: x, env: {API_KEY: '${A:-hunter2}'}"), "literal-secret"),
        (server("command: x, args: [--token, hunter2]"), "literal-secret"),
        (server("command: x, args: [ghp" + "_" + "hunter2" * 5 + "]"), "literal-secret"),
        (server("command: x, extra: {codex: {oauth: {clientSecret: hunter2}}}"), "literal-secret"),
        (server("url: 'https://me:hunter2@example.com'"), "literal-secret"),
        (server("url: 'https://example.com', headers: {Authorization: Bearer hunter2}"), "literal-secret"),
        (HEAD + "vars: {password: hunter2}", "literal-secret"),
        (HEAD + "profiles: {work: {vars: {password: hunter2}}}", "literal-secret"),
        (server("command: npx -y foo"), "command-line"),
        (server("command: /usr/bin/node /srv/s.js"), "command-line"),
        (server("command: x, timeout: 60000"), "timeout-unit"),
        (server("command: x, env: {HOST: $HOST}"), "bare-variable"),
        (server("command: “npx”"), "curly-quotes"),
        (server("command: x, agents: [codex], extra: {claude-code: {a: 1}}"), "unused-extra"),
    ],
)
def test_warnings(load, text, code):
    (found,) = load(text).diagnostics
    assert (found.severity, found.code) == ("warning", code)
    assert "hunter2" not in found.message + found.remedy


def test_two_thousand_servers(load):
    entry = "  s{}:\n    command: npx\n    args: [-y, pkg]\n    env: {{A: b}}\n"
    assert len(load(HEAD + "servers:\n" + "".join(map(entry.format, range(2000)))).manifest.servers) == 2000


@pytest.mark.parametrize("seed", range(4))
def test_any_value_anywhere_gives_diagnostics_and_a_remainder(load, seed):
    chance = random.Random(seed)
    odd = [None, "", "${", "${var.x}", "\0", "\ud800", -1, True, [], {}, [[]], [None], [{}], {"": {}}, {"[key]": [1]}]
    for _ in range(60):
        data = to_value(compose(FULL))
        for _ in range(3):
            parent = data
            key = chance.choice([key for key in data if key != "agents"] + ["servers"] * 8)
            while isinstance(child := parent[key], dict | list) and child and chance.random() < 0.85:
                parent, key = child, chance.choice(list(child) if isinstance(child, dict) else range(len(child)))
            parent[key] = json.loads(json.dumps(chance.choice(odd)))
        for found in load(json.dumps(data)).diagnostics:
            assert found.location.line and found.message.encode() and found.remedy.encode()
