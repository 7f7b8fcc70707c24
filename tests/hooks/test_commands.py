"""Hooks and policies in `plan`, `policy explain`, `hook test` and `import`."""

import json

import pytest
from hooks.calls import bash, call
from ruamel.yaml import YAML

from support import posix_only

DENY = {"shell": "git push --force*", "access": "deny"}


def flat(result):
    return " ".join(result.text.split())


def test_a_deny_that_an_agent_cannot_hold_is_an_error_until_the_gap_is_accepted(box):
    agents = ["claude-code", "zed", "claude-desktop"]
    box.manifest({"agents": agents, "policies": [DENY]})
    said = flat(box.apply(code=1))
    assert "zed will not deny `shell: git push --force*`" in said and "claude-desktop will" not in said

    box.manifest({"agents": agents, "policies": [DENY | {"accept_gap": "zed"}]})
    box.apply()
    report = box.run("policy", "explain", "--shell", "sudo git push --force", "--json").json
    assert (report["decision"], report["policy"]["shell"]) == ("deny", DENY["shell"])
    assert [each["how"] for each in report["agents"]] == ["hook", "not enforced", "no such tool"]


def test_what_an_agents_own_rules_say_exactly_needs_no_hook(box):
    policies = [
        {"shell": "npm test*", "auto_approve": True},
        {"read": ".env", "access": "deny"},
        {"fetch": "*.example.com", "access": "ask"},
    ]
    box.write(".claude/settings.json", '{"permissions": {"deny": ["Read(//**/.env)"]}}')
    box.manifest({"agents": ["claude-code"], "policies": policies})
    box.apply()

    permissions = {"deny": ["Read(//**/.env)"], "allow": ["Bash(npm test*)"], "ask": ["WebFetch(domain:*.example.com)"]}
    assert json.loads(box.read(".claude/settings.json")) == {"permissions": permissions}
    assert "claude-code by its own rule" in flat(box.run("policy", "explain", "--read", "a/.env"))
    box.run("destroy", "--yes")
    assert box.read(".claude/settings.json") == '{"permissions": {"deny": ["Read(//**/.env)"]}}'


def test_policies_about_servers_keep_their_places(box):
    policies = [DENY, {"match": "crm/drop", "access": "deny"}]
    box.manifest({"agents": ["codex"], "servers": {"crm": {"command": "crm"}}, "policies": policies})

    said = flat(box.apply())
    assert "trust it under /hooks" in said and "matches no server" not in said
    assert "Denied by `match: crm/drop`" in flat(box.run("policy", "explain", "--tool", "crm/drop"))
    assert "trusted_hash" not in box.read(".codex/config.toml")


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"policies": [DENY | {"read": "a"}]}, "has both `shell` and `read`"),
        ({"policies": [DENY | {"output": "json"}]}, "does not work with `shell`"),
        ({"policies": [{"shell": "curl * | sh", "access": "deny"}]}, "more than one command"),
        ({"policies": [{"fetch": "https://example.com/a", "access": "deny"}]}, "needs a host"),
        ({"hooks": {"a": {"event": "before_tool", "run": "./none.sh"}}}, "there is no file ./none.sh"),
        ({"hooks": {"a": {"event": "before_tool", "run": "true", "tools": "Bash"}}}, "names no kind of tool"),
        ({"hooks": {"a": {"event": "prompt", "run": "curl -H 'Authorization: Bearer a1B2c3D4e5F6g7H8'"}}}, "secret"),
    ],
)
def test_refusals(box, sections, words):
    box.manifest({"agents": ["claude-code"], **sections})

    said = flat(box.apply(code=1))
    assert words in said and "agentform.yaml:" in said and "a1B2" not in said


@posix_only
def test_hook_test_shows_the_verdict(box):
    box.manifest(
        {
            "agents": ["codex"],
            "hooks": {
                "guard": {
                    "event": "before_tool",
                    "tools": "shell",
                    "run": "! grep -q push || { echo Never. >&2; exit 2; }",
                }
            },
        }
    )

    assert "It blocks. Reason: Never." in flat(box.run("hook", "test", "guard", "--shell", "git push"))
    assert "go on" in box.run("hook", "test", "guard").text
    assert box.run("hook", "test", "guard", "--read", "a", "--json").json["verdict"] == "not called"
    assert "Did you mean `guard`" in box.run("hook", "test", "gaurd", code=1).text


@posix_only
def test_a_plugins_hooks_run_only_on_request(box):
    hooks = {
        "PreToolUse": [
            {
                "matcher": "Bash",
                "hooks": [{"type": "command", "command": 'basename "${CLAUDE_PLUGIN_ROOT}" >&2; exit 2'}],
            }
        ]
    }
    box.write(box.folder / "guard/hooks/hooks.json", json.dumps({"hooks": hooks}))
    box.manifest({"agents": ["codex"], "plugins": ["./guard"]})
    assert "run only if you say so" in flat(box.apply()) and not (box.home / ".codex/hooks.json").exists()

    box.manifest({"agents": ["codex"], "plugins": [{"path": "./guard", "hooks": True}]})
    box.apply()
    assert call(box, bash("ls"), agent="codex")[::2] == (2, "guard")


def test_import_shares_rules_and_hooks_only_on_request(box):
    hook = {"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "$HOME/format.sh", "timeout": 5}]}
    permissions = {"allow": ["Bash(npm test:*)", "Skill(a)"], "deny": ["Read(./secrets/**)"]}
    box.write(".claude/settings.json", json.dumps({"permissions": permissions, "hooks": {"PostToolUse": [hook]}}))
    box.write(".codex/rules/default.rules", 'prefix_rule(pattern=["git", "push"], decision="prompt")\n')
    before = {path: held for path, held in box.snapshot().items() if held}

    assert "add --share" in flat(box.run("import", "--all", "--write"))
    box.apply()
    assert {path: held for path, held in box.snapshot().items() if held and "agentform." not in path} == before

    box.run("destroy", "--yes")
    (box.folder / "agentform.yaml").unlink()
    box.run("import", "--all", "--share", "--write")
    box.apply()
    manifest = YAML(typ="safe").load(box.folder / "agentform.yaml")
    assert manifest["policies"] == [
        {"shell": "npm test *", "auto_approve": True},
        {"shell": "git push *", "access": "ask"},
        {"read": "secrets/**", "access": "deny"},
    ]
    assert manifest["hooks"] == {
        "format": {
            "event": "after_tool",
            "tools": ["edit"],
            "run": "$HOME/format.sh",
            "timeout": "5s",
            "agents": ["codex"],
        }
    }
    assert manifest["settings"]["claude-code"]["permissions"] == {"allow": ["Skill(a)"]}
    assert json.loads(box.read(".claude/settings.json"))["hooks"]["PostToolUse"] == [hook]
    assert "Nothing to import" in box.run("import", "--all", "--share", "--write").text


def test_rules_that_settings_already_hold_can_be_shared_later(box):
    box.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(rm -rf *)"]}}))
    box.run("import", "--all", "--write")
    box.apply()

    box.run("import", "--share", "--write")
    box.apply()

    assert box.run("policy", "explain", "--shell", "rm -rf a", "--json").json["decision"] == "deny"
    assert json.loads(box.read(".claude/settings.json"))["permissions"] == {"deny": ["Bash(rm -rf *)"]}
