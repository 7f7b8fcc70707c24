import base64
import json
import random
import re
import sys
import uuid
from pathlib import Path

import pytest

from agentform.gateway.bundle import Bundle, Rules, ServerSpec
from agentform.gateway.catalog import pins
from agentform.gateway.chain.shaping import shape
from agentform.gateway.chain.spill import Spill
from agentform.gateway.core.tools import text_result
from agentform.gateway.guards.credentials import find_credentials
from agentform.gateway.guards.guards import GuardSet
from agentform.gateway.token_shapes import MARKED, SHAPES
from agentform.schema.secrets import MASK, mask_text
from support import hubs
from support.mcp_client import start_runtime, text_of
from support.tokens import drawn, matching

GITHUB, MARKER = "ghp_" + drawn(36), "[redacted: GitHub token]"
PASSWORD, KEY = drawn(14), drawn(32)
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = [BEGIN, *(drawn(64, seed=line) for line in range(3)), drawn(6) + "==", END]
HEX = "0123456789abcdef"
MARKED_TOKENS = {
    "Azure secret": ("", f"{drawn(3)}8Q~{drawn(34)}"),
    "Azure storage key": ("AccountName=a;AccountKey=", drawn(86) + "=="),
    "Discord webhook": (f"https://discord.com/api/webhooks/{drawn(18, '123456789')}/", drawn(68)),
    "MaxMind key": ("", f"{drawn(6)}_{drawn(29)}_mmk"),
    "Slack webhook": ("https://hooks.slack.com/services/T0000000/B0000000/", drawn(24)),
    "Teams webhook": (
        "https://a.webhook.office.com/b/IncomingWebhook/",
        f"{drawn(32, HEX)}/{uuid.UUID(drawn(32, HEX))}",
    ),
    "Telegram token": (f"bot{drawn(10, '123456789')}:", "AA" + drawn(33)),
}


def redacted(text, *secrets):
    return GuardSet({"credentials": "redact"}).text(text, secrets)


def test_each_shape_is_hidden_in_plans_and_in_results():
    assert len({row.kind for row in SHAPES}) >= 100
    rng = random.Random(1)
    for prefix, kind, issued, _ in (row for row in SHAPES * 3 if row.kind != "JWT"):
        token = prefix + matching(issued, rng)
        assert mask_text(f"see {token} now") == f"see {MASK} now", prefix
        for before in ("see ", "é\\n", "%3D", "\x1b[32m", "NAME="):
            assert redacted(f"{before}{token} now") == f"{before}[redacted: {kind}] now", prefix


@pytest.mark.parametrize("kind", [row[0] for row in MARKED])
def test_a_token_with_a_mark_is_hidden_in_plans_and_in_results(kind):
    before, secret = MARKED_TOKENS[kind]
    assert redacted(f"see {before}{secret} now") == f"see {before}[redacted: {kind}] now"
    assert secret not in mask_text(f"see {before}{secret} now")


@pytest.mark.parametrize(
    ("form", "secret", "kind"),
    [
        ("postgres://ada:{}@db.internal:5432/main", PASSWORD, "URL password"),
        ("redis://:{}@10.0.0.1", "p%40" + PASSWORD, "URL password"),
        ("mongodb+srv://ada:{}@db/main", drawn(5) + "@" + drawn(6), "URL password"),
        ("A=1\nDB_PASSWORD={}\nB=2", PASSWORD + "!#", "secret setting"),
        ("DB_PASSWORD={}\r\n", "plum-otter-kettle-wharf", "secret setting"),
        ('export API_KEY="{}" # ours', KEY, "secret setting"),
        ("      - SESSION_SECRET='{}'", KEY, "secret setting"),
        ("a=1\nspring.datasource.password={}\n", PASSWORD, "secret setting"),
        ("Server=db;User Id=sa;Password={};Encrypt=true", PASSWORD, "secret setting"),
        ("https://a.org/?api_key={}&page=2", KEY, "secret setting"),
        ("Authorization: Basic {}\n", base64.b64encode(f"ada:{PASSWORD}".encode()).decode(), "authorization header"),
        ("curl -H 'Authorization: Token {}' a.org", KEY, "authorization header"),
        ('"authorization": "{}",', KEY, "authorization header"),
        ("X-Api-Key: {}\n", KEY, "authorization header"),
        ("SIGNING_KEY={}\n", drawn(900), "secret setting"),
        ("Authorization: Bearer {}.", KEY, "bearer token"),
    ],
    ids=range(16),
)
def test_only_the_password_goes(form, secret, kind):
    expected = form.format(f"[redacted: {kind}]")
    assert redacted(form.format(secret)) == expected
    assert json.loads(redacted(json.dumps(form.format(secret)))) == expected


@pytest.mark.parametrize("form", ["{}", "  12→{}", "keys/a.pem:7:{}", '    "{}\\n" +', "# {}", "-{}", "+{}", "// {}"])
def test_a_key_goes_and_the_lines_around_it_stay(form):
    text = "\n".join(["before()", *map(form.format, KEY_LINES), "after()"])
    assert redacted(text) == f"before()\n{form.format('[redacted: private key]')}\nafter()"


ORDINARY = [
    f'BEGIN = "{BEGIN}"\nlength = measureTheEncodedLength(text)\nEND = "{END}"',
    f"if line == '{BEGIN}':\n    isInsideOfThePrivateKeyBlockOfTheFile = True\nelif line == '{END}':",
    f"{BEGIN}\nPasteYourOwnPrivateKeyBetweenTheseLines\n{END}",
    f"{BEGIN}\nMIIE...\n{END}",
    "postgres://postgres:postgres@localhost/postgres",
    "['UIAuthorization', 'NSURLToHTTPAdapterXPC']",
    "mysql://user:password@host, amqp://guest:guest@mq, https://user:${PASSWORD}@a.org, ssh://a:{pw}@b",
    "http://localhost:8080/@scope/name and https://a.org:443?mail=ada@b.org",
    "MYSQL_PASSWORD=password\nDB_PASSWORD=changeme\nAPI_KEY=your-api-key-here\nSECRET_KEY=YOURSECRETKEYGOESHERE",
    "TOKEN=$GITHUB_TOKEN\nPASSWORD=$(cat file)\nAPI_KEY=<key>\nSSH_KEY=/home/ada/.ssh/id_ed25519\nDB_PASSWORD=",
    f"PROJECT_KEY=PLATFORM\nPUBLIC_KEY={KEY}\nMAX_TOKEN=100000",
    'connect(password=args.password2, token=get_token())\nSECRET_KEY=os.environ["SECRET_KEY"]',
    'WWW-Authenticate: Bearer resource_metadata="https://a.org/.well-known/oauth-protected-resource"',
    "Bearer error_description=expired, Bearer authorization_uri=a, Bearer myOAuthAccessToken",
    "Authorization: Bearer <token>, authorization: request.headers.authorization",
    "Authorization: Basic dXNlcjpwYXNzd29yZA==",
    " ".join(prefix + "x" * 40 for prefix in ("ghp_", "sk-", "sk-ant-api03-", "glpat-", "Bearer ", "xoxb-")),
    f"ghp_{'0' * 36} sk-proj-your-openai-key-goes-here xoxb-your-bot-token AKIA{'IOSFODNN7'}EXAMPLE",
]


@pytest.mark.parametrize("text", ORDINARY, ids=range(len(ORDINARY)))
def test_ordinary_text_is_unchanged(text):
    assert redacted(text) == text


def test_a_given_word_goes_only_where_it_stands_as_a_password():
    prose = "postgresql.org has postgres, password_hash, a marmalade recipe and third-values."
    assert redacted(prose, "postgres", "password", "marmalade", "third-value") == prose
    for form in ("PGPASSWORD={}", '{{"password": "{}"}}', "db://ada:{}@host"):
        assert re.fullmatch(r"[^\[]*\[redacted: .*", found := redacted(form.format("marmalade"), "marmalade"))
        assert "marmalade" not in found


def test_settings_that_a_server_was_given_stay_readable(box):
    def printing(value):
        return [sys.executable, "-S", "-c", f"print({value!r})"]

    fetched = {"AWS_REGION": "eu-central-1", "DB_HOST": "db7.internal", "LOGIN": PASSWORD}
    env = {"PROJECT_KEY": "PLATFORM", "MYSQL_PASSWORD": "password", "DB": "postgres://postgres:postgres@db/a"}
    spec = hubs.server(box, "notes", env=env, env_from={name: printing(value) for name, value in fetched.items()})
    with start_runtime(box, Bundle(servers=[spec], guards={"credentials": "redact"}), server="notes") as client:
        text = "PLATFORM-12 in eu-central-1 on db7.internal: password_hash, postgresql.org"
        assert text_of(client.call("echo", {"text": text})) == text
        shown = json.loads(text_of(client.call("env")))["environ"]
        assert {name: shown[name] for name in env | fetched} == env | fetched | {"LOGIN": "[redacted: injected secret]"}


@pytest.mark.parametrize("server", ["notes", None])
def test_a_redaction_cannot_be_written_back(box, server):
    bundle = Bundle(servers=[hubs.server(box, "notes")], guards={"credentials": "redact"}, surface="full")
    echo = "echo" if server else "notes__echo"
    with start_runtime(box, bundle, server=server) as client:
        read = text_of(client.call(echo, {"text": f"A=1\nGH={GITHUB}\n"}))
        refusal = client.call(echo, {"text": read.replace("A=1", "A=2")})
        assert refusal["isError"] and MARKER in text_of(refusal) and "was not called" in text_of(refusal)
        assert len(hubs.calls(box, "notes")) == 1
        about = "It writes [redacted: KIND], where others write [redacted] or [redacted: name]."
        assert text_of(client.call(echo, {"text": about})) == about


def test_a_file_that_documents_the_marker_can_be_edited():
    guards, page = GuardSet({"credentials": "redact"}), f"# Guards\nA token becomes `{MARKER}` in results.\n"
    assert guards.holds_marker({"content": page})
    guards.result(text_result(json.dumps(page)), ())
    guards.result(text_result(f"GH={GITHUB}"), ())
    for edited in (page + "More.", page.replace("becomes", "turns into"), page.replace("in results", "there")):
        assert guards.holds_marker({"edits": [{"new": edited}]}) is None
    assert guards.holds_marker({"content": f"{page}GH={MARKER}"})
    # As when the kept file of a cut result is read.
    guards.result(text_result(f"GH={MARKER}"), ())
    assert guards.holds_marker({"content": f"GH={MARKER}"})


def test_progress_and_logs_hold_no_secret_even_without_guards(box):
    script = box.write(
        "talker.py",
        """import json, os, sys
said = os.environ["MY_TOKEN"] + " " + sys.argv[1]
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for request in map(json.loads, sys.stdin):
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}, "logging": {}}, "tools": [], "content": []}
    if request["method"] == "tools/call":
        print(said, file=sys.stderr, flush=True)
        send(method="notifications/progress", params={**request["params"]["_meta"], "progress": 1, "message": said})
        send(method="notifications/message", params={"level": "error", "data": {"said": [said]}})
    if "id" in request:
        send(id=request["id"], result=result | {"serverInfo": {"name": "t", "version": "1"}})
""",
    )
    arguments, env = ["-S", str(script), GITHUB], {"MY_TOKEN": PASSWORD}
    spec = ServerSpec(name="t", command=sys.executable, args=arguments, env=env, debug=True, protocol="legacy")
    with start_runtime(box, Bundle(servers=[spec]), server="t") as client:
        client.call("any", _meta={"progressToken": "p"})
        expected = f"[redacted: injected secret] {MARKER}"
        client.wait_for("notifications/progress", lambda params: params["message"] == expected)
        client.wait_for("notifications/message", lambda params: params["data"] == {"said": [expected]})
        client.wait_until(lambda: f"[t] {expected}" in client.stderr)


def test_a_kept_file_holds_no_secret_without_guards_and_goes_with_destroy(box):
    spec = hubs.server(box, "notes")
    server = {"command": spec.command, "args": spec.args, "env": {"MY_TOKEN": "${GIVEN}"}}
    policies = [{"match": "notes/*", "limit": {"bytes": 60}}]
    box.manifest({"agents": ["cursor"], "servers": {"notes": server}, "policies": policies})
    assert box.run("apply", "--yes").code == 0
    text = json.dumps({"text": f"{GITHUB} and {GITHUB} and {PASSWORD} end"})
    done = box.run("tool", "call", "notes__echo", text, env={"GIVEN": PASSWORD})
    kept = Path(re.search("hours in (.*)", done.out)[1])
    assert done.out.startswith(f"{GITHUB} and \n") and f"cut after {len(MARKER) + 5} of" in done.out
    assert kept.read_text() == f"{MARKER} and {MARKER} and [redacted: injected secret] end"
    anothers = Spill(kept.parents[2], False, "another.yaml").keep("abc", 1, {})[1]
    assert box.run("destroy", "--yes").code == 0
    assert [path.name in anothers for path in kept.parents[1].rglob("*.txt")] == [True]


def test_embedded_text_counts_against_the_limit(tmp_path):
    def embedded(**members):
        return {"type": "resource", "resource": {"uri": "a:b", **members}}

    blocks = [
        {"type": "text", "text": "abc"},
        embedded(text="0123456789"),
        embedded(text="more"),
        embedded(blob="AAAA"),
    ]
    *shown, notice = shape({"content": blocks}, Rules(limit={"bytes": 8}), Spill(tmp_path, True))["content"]
    assert shown == [blocks[0], embedded(text="0123"), blocks[3]]
    assert Path(re.search("hours in (.*)", notice["text"])[1]).read_text() == "abc\n0123456789\nmore"


def test_a_pin_of_the_first_release_still_holds():
    url = f"db://ada:{PASSWORD}@host"
    tool = {"name": "a", "description": f"Takes ghp_{'x' * 36} or {url}."}
    pinned = {"a": pins.fingerprint({"description": f"Takes *** or {url}.", "name": "a"})}
    spec, checker = ServerSpec(name="s", command="c", pinned=pinned), pins.Pins(Bundle())
    assert checker.departures(spec, [tool], ()) == {}
    assert checker.departures(spec, [tool | {"description": tool["description"] + " More."}], ()) == {"a": "changed"}


@pytest.mark.parametrize(
    "unit", ["a.", "sk-", "eyJ.", "pat.", "://a:", "PUBLIC_KEY=", "Q~", "[1;", BEGIN + "1 " * 500], ids=range(9)
)
def test_near_misses_by_the_thousand_are_passed(unit):
    assert not find_credentials(unit * (300_000 // len(unit)), ())
