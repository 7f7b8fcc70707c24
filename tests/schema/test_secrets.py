import pytest

from agentform.gateway.guards.credentials import find_credentials
from agentform.schema.secrets import MASK, is_secret_name, mask_text, mask_value

RANDOM = "q7Zx2LmP9" + "vK4tRb8Wn3" + "Yc6Hd1Fs5Jg0"


@pytest.mark.parametrize(
    "name",
    [
        "API_KEY",
        "apiKey",
        "APIKEY",
        "X-Api-Key",
        "Authorization",
        "Cookie",
        "PGPASSWORD",
        "--token",
        "--api-key",
        "PAT",
        "GITHUB_PAT",
        "key",
        "DB_PASS",
        "client_secret",
        "AWS_SECRET_ACCESS_KEY",
        "GITHUB_TOKEN_2",
        "OPENAI_KEY_WORK",
        "MYSQL_PWD",
    ],
)
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "keybindings",
        "author",
        "max_tokens",
        "TOKEN_FILE",
        "bearer_token_env_var",
        "PATH",
        "PWD",
        "tokenizer",
        "public_key",
        "--no-auth",
        "apiKeyHelper",
        "authProviderType",
        "tokenUrl",
        "env_key",
        "keyboard",
        "bypass",
        "SSH_AUTH_SOCK",
    ],
)
def test_harmless_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    "secret",
    [
        "ghp" + "_" + "a" * 36,
        "sk" + "-ant-api03-" + "abcdefghijklmnop",
        "sk" + "-" + "abcdefghij1234567890",
        "xox" + "b-1234567890-abcdef",
        "AKIA" + "ABCDEFGHIJKLMNOP",
        "eyJ" + "hbGciOiJub25lIn0.eyJ" + "zdWIiOiIxIn0.abc",
        "-----BEGIN RSA PRIVATE" + " KEY-----\nabc\n-----END RSA PRIVATE" + " KEY-----",
        "0123456789abcdef" * 2,
        RANDOM,
        RANDOM[:15] + "/" + RANDOM[15:] + "+" + RANDOM[:12] + "==",
    ],
)
def test_shapes_are_hidden_anywhere(secret):
    assert mask_text(f'note = "see {secret}", x') == f'note = "see {MASK}", x'


@pytest.mark.parametrize(
    "template",
    [
        "Bearer @@",
        "postgres://app:@@@db/main",
        "https://@@@git.example.com/x",
        "https://example.com/mcp?a=1&api_key=@@&b=2",
        "run --token=@@ --port 1",
        "run --token @@ --port 1",
        'args = ["--api-key", "@@", "x"]',
        "args: [--api-key, @@, x]",
        '"args": [\n  "--token",\n  "@@"\n]',
        "args:\n  - --token\n  - @@\n  - x",
        "PGPASSWORD=@@ psql",
        "Server=db;Password=@@",
        '  "apiKey": "@@",',
        r'"HEADERS": "{\"apiKey\": \"@@\"}"',
        "password = '@@'",
        "  token: @@ # note",
        "env: {TOKEN: @@, A: b}",
        '"--header", "X-Api-Key: @@"',
        "${API_KEY:-@@}",
    ],
)
def test_values_are_hidden_by_their_place(template):
    masked = template.replace("@@", MASK, 1)
    assert mask_text(template.replace("@@", "hunter2", 1)) == masked
    assert mask_text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        '"Authorization": "Bearer ${GITHUB_TOKEN}"',
        '"token": "${env:TOKEN}"',
        '"token": "{env:TOKEN}"',
        '"token": "${input:api-key}"',
        "token: $TOKEN",
        "token: ${TOKEN:-}",
        "--token=%TOKEN%",
        "postgres://app:${PGPASSWORD}@db/main",
        "postgres://${PGUSER}:${PGPASSWORD}@db/main",
        "postgres://{env:PGUSER}:{env:PGPASSWORD}@db/main",
        "https://example.com/?key=${KEY}&a=1",
        'bearer_token_env_var = "GITHUB_TOKEN"',
        '"max_tokens": 4096',
        '"auth": {',
        '"args": ["-e", "GITHUB_PERSONAL_ACCESS_TOKEN", "ghcr.io/github/github-mcp-server"]',
        "GOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json",
        "@modelcontextprotocol/server-sequential-thinking@2025.7.1",
        "/Users/me/Library/Application Support/Claude/claude_desktop_config.json",
        "/tmp/pytest-of-root/pytest-12/popen-gw3/box0/home/Projects/MyApp2",
        "mcp/server@sha256:" + "0123456789abcdef" * 4,
        "ssh://git@example.com/x",
        "run --token --verbose",
    ],
)
def test_harmless_text_stays(text):
    assert mask_text(text) == text


def test_values_are_masked_deeply_and_not_in_place():
    def entry(secret):
        return {
            "args": ["--token", secret, "--port", "80", f"--password={secret}"],
            "env": {"API_KEY": secret, "TOKEN": "${TOKEN}", "HOST": "db"},
            "headers": [{"name": "Authorization", "value": secret}],
            "auth": {"type": "oauth", "enabled": True},
        }

    original = entry("hunter2")
    assert mask_value(original) == entry(MASK)
    assert original == entry("hunter2")
    assert mask_value("hunter2", "PGPASSWORD") == mask_value(123456, "password") == MASK


@pytest.mark.parametrize(
    "word", ["npm_package_devDependencies_typescript", "secret_accessKeyIdentifier", "hf_hub_download"]
)
def test_an_identifier_with_a_tokens_prefix_stays_in_a_result(word):
    assert not find_credentials(word, ())
