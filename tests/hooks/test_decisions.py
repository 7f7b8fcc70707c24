"""What the policies say about shell lines, files and addresses, and that the agents' own rules never say otherwise."""

import json
import random
import re
import tomllib
from fnmatch import fnmatchcase

import pytest

from agentform.gateway.front.hook.policies import Policies
from agentform.gateway.front.hook.shell import Line
from agentform.targets.agents import AGENTS
from agentform.targets.own_rules import routes, rule_file, rule_leaves
from support import posix_only
from support.real_agents import Codex

PUSH = {"subject": "shell", "pattern": "git push --force*", "access": "deny"}
TEST = {"subject": "shell", "pattern": "npm test*", "auto_approve": True}
ENV = {"subject": "read", "pattern": "**/.env", "access": "deny"}
LOCKED = {"subject": "edit", "pattern": "locked/**", "access": "deny"}


def decided(line, policies=(PUSH, TEST, ENV, LOCKED), root="/work"):
    return Policies(policies, str(root), str(root)).shell(line, Line(line)).action


@pytest.mark.parametrize(
    "line",
    [
        *("a && P", "a; P", "a | P", "a || P &", "a\nP", "(P)", "{ P; }", "echo $(P)", 'echo "`P`"', "cat <(P)"),
        *("A=1 P", "env -i A=1 P", "sudo -u root P", "timeout 5 nice -n 1 P", "xargs -n1 P", "command P", "exec P"),
        *("sh -c 'P'", 'bash -lc "a; P"', "eval 'P'", "env -S 'P'", "sh <<E\nP\nE", "sh <<< 'P'", "echo 'P' | sh"),
        *("/usr/bin/P", "P > log 2>&1", "> log P", "if a; then P; fi", "for a in b; do P; done", "f() { P; }"),
        *("X=$(P)", "cat <<E\n$(P)\nE", "cat <<E\n`P`\nE", r"find . -exec P \;", "P '", "sudo sh -c 'env P'"),
        *("git  push   --force", "'git' pu\"sh\" --force", "git push >log --force", "a && git push >log --force"),
        *("git -C dir -c a=b push --force", "G=git; $G push --force", "git \\\n push --force", "git.exe push --force"),
        *("cat .env", "grep A sub/.env", "wc < .env", "cd a && sed -n 1p ../.env", "echo a >> locked/a", "rm locked/a"),
    ],
)
def test_a_deny_holds_in_every_spelling(line):
    assert decided(re.sub(r"\bP\b", "git push --force", line)) == "deny"


@pytest.mark.parametrize(
    "line",
    [
        *("git push", "echo git push --force", "git commit -m 'git push --force'", "# git push --force", ""),
        *("cat <<'E'\n`git push --force`\nE", "echo .env >> .gitignore", "grep .env .gitignore", "cat locked/a"),
        *("npm test && rm a", "npm test > out", "A=1 npm test", "sudo npm test", "./npm test", "npm test $(rm a)"),
    ],
)
def test_these_are_left_to_the_agent(line):
    assert decided(line) == "default"


def test_a_line_is_approved_if_all_of_it_is():
    assert decided("npm test -- a 2>&1 && npm test:unit >/dev/null") == "approve"


def test_the_last_match_wins():
    lease = {"subject": "shell", "pattern": "git push --force-with-lease*", "access": "allow"}
    assert decided("git push --force-with-lease", [PUSH, lease]) == "default"
    assert decided("git push --force-with-lease", [lease, PUSH]) == "deny"


@posix_only
@pytest.mark.parametrize(
    ("pattern", "path", "is_denied"),
    [
        *((".env", "a/.env", True), (".env", "a.env", False), ("*.pem", "/etc/a.pem", True)),
        *(("vault", "vault/a", True), ("vault/**", "./x/../vault/a", True), ("vault/*", "b/vault/a", False)),
        *(("vault/**", "link", True), ("linked/**", "vault/a", True), ("~/.ssh/**", "~/.ssh/id", True)),
        *(("/etc/**", "/etc/passwd", True), ("a/**/b.txt", "a/b.txt", True), ("a/[0-9]?", "a/1x", True)),
    ],
)
def test_paths_are_matched_through_links(box, pattern, path, is_denied):
    (box.folder / "link").symlink_to(box.write(box.folder / "vault/a", "a"))
    (box.folder / "linked").symlink_to("vault")
    policies = Policies([ENV | {"pattern": pattern}], str(box.folder), str(box.folder))

    assert (policies.file("read", path).action == "deny") == is_denied


def test_an_address_is_known_by_its_real_host():
    policies = Policies([{"subject": "fetch", "pattern": "*.example.com", "auto_approve": True}], "/", "/")
    urls = ["https://A.example.com.:8/x", "https://a.example.com@evil.test", "https://evil.test\\@a.example.com"]

    assert [policies.fetch(url).action for url in urls] == ["approve", "default", "default"]


WORDS = ["git", "push", "pull", "-f", "-ff"]
STRICTNESS = ["approve", "default", "ask", "deny"]


def some_policies(chance):
    settings = [{"access": each} for each in ("allow", "ask", "deny")] + [
        {"auto_approve": on} for on in (True, True, False)
    ]
    patterns = (
        " ".join(["git", *chance.choices(WORDS[1:], k=chance.randrange(3))]) + chance.choice(["", "*", " *", " *"])
        for _ in range(chance.randrange(1, 6))
    )
    return [
        {"index": n, "subject": "shell", "pattern": each, **chance.choice(settings)} for n, each in enumerate(patterns)
    ]


def fits(pattern, command):
    return fnmatchcase(command, pattern) or (pattern.endswith(" *") and command == pattern[:-2])


def by_own_rules(style, found, command):
    """By the precedence that each agent documents."""
    if style == "lists":
        rules = [(path[1], re.search(r"Bash\((.*)\)", path[2])[1]) for _, path, _ in rule_leaves(style, found)]
        said = [word for word, pattern in rules if fits(pattern, command)]
        word = next((each for each in ("deny", "ask", "allow") if each in said), None)
    elif style == "map":
        word = [None, *(word for _, path, word in rule_leaves(style, found) if fits(path[2], command))][-1]
    else:
        rules = tomllib.loads(rule_file(style, found)).get("rule", [])
        matching = [rule for rule in rules if fits(f"{rule['commandPrefix']} *", command)]
        word = max(matching, key=lambda rule: rule["priority"], default={}).get("decision")
    return {"allow": "approve", "ask_user": "ask", None: "default"}.get(word, word)


def require_agreement(policies, found, command, own):
    decision = Policies(policies, "/", "/").shell(command, Line(command))
    route = next((each for each in found if each.policy is decision.policy and each.action == decision.action), None)
    about = (policies, command, own, decision.action)
    if route and route.how == "native" and not route.remark:
        assert own == decision.action, about
    if own != "default" and own != decision.action:
        # Only where the policies are stricter, and the hook sees to that.
        assert route and route.how == "hook" and STRICTNESS.index(own) < STRICTNESS.index(decision.action), about
    return own != "default"


@pytest.mark.parametrize("agent", ["claude-code", "gemini", "opencode"])
def test_own_rules_decide_as_the_policies_do(agent):
    chance, decisive = random.Random(17), 0
    for _ in range(400):
        found = routes(AGENTS[agent], policies := some_policies(chance), in_project=False)
        for command in (" ".join(["git", *chance.choices(WORDS[1:], k=chance.randrange(4))]) for _ in range(8)):
            decisive += require_agreement(
                policies, found, command, by_own_rules(AGENTS[agent].own_rules.style, found, command)
            )
    assert decisive > 200


@pytest.mark.agents
def test_codex_own_checker_decides_as_the_policies_do(box, network):
    chance, decisive, codex = random.Random(17), 0, Codex(box, network)
    for _ in range(40):
        found = routes(AGENTS["codex"], policies := some_policies(chance), in_project=False)
        file = box.write("ours.rules", rule_file("prefix-rules", found))
        for words in (["git", *chance.choices(WORDS[1:], k=chance.randrange(4))] for _ in range(3)):
            said = json.loads(codex.run("execpolicy", "check", "--rules", str(file), *words).out).get("decision")
            own = {"forbidden": "deny", "prompt": "ask", "allow": "approve", None: "default"}[said]
            decisive += require_agreement(policies, found, " ".join(words), own)
    assert decisive > 10
