"""`skill install`, the short forms of `plugin add`, and importing what `npx skills` installed."""

import json
import shutil

import pytest

from support import git
from support.skill_sources import commit_all, write_skill

MANIFEST = "version: 1\nagents: [claude-code]\nskills:\n  sources:\n    - ./skills  # mine\n"


@pytest.fixture
def repo(box, github):
    top = github / "team/skills.git"
    for path in ("skills/tides", "skills/herons", "plugins/a/skills/tides", ".curated/gulls"):
        write_skill(top / path)
    commit_all(top)
    git(top, "branch", "next/big")
    write_skill(box.folder / "skills/own")
    box.manifest(MANIFEST)
    return top


def delivered(box):
    box.apply()
    return {each.name for each in (box.home / ".claude/skills").iterdir()} - {"own"}


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["team/skills"], {"tides", "herons", "gulls"}),
        (["team/skills", "--skill", "gulls"], {"gulls"}),
        (["https://github.com/team/skills.git", "--skill", "tides"], {"tides"}),
        (["https://github.com/team/skills/tree/next/big/skills"], {"tides", "herons"}),
        (["https://github.com/team/skills/blob/main/skills/herons/SKILL.md"], {"herons"}),
    ],
)
def test_what_is_installed_is_pinned_and_then_needs_no_network(box, repo, given, names):
    box.run("skill", "install", *given)
    assert not (box.home / ".claude").exists() and "# mine" in box.read(box.folder / "agentform.yaml")
    assert not box.run("skill", "install", *given, "--json").json["added"]
    repo.rename(repo.with_name("gone"))

    assert delivered(box) == names


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (["team/skills", "--skill", "tide"], "Did you mean `tides`"),
        (["team/absent"], "cannot fetch"),
        (["team/skills", "--ref", "v9"], "no branch or tag"),
        (["tides"], "names no repository"),
        (["https://me:hunter2@github.com/team/skills.git"], "credential helper"),
        (["team/skills"], "two skills are named `herons`"),
    ],
)
def test_a_refusal_changes_nothing(box, repo, given, words):
    write_skill(box.folder / "skills/herons")
    before = box.snapshot()

    said = box.run("skill", "install", *given, code=1).err

    assert words in said and "hunter2" not in said and box.snapshot() == before


@pytest.mark.parametrize("given", ["a@team/skills", "a@ours", "https://github.com/team/skills/tree/main/plugins/a"])
def test_a_plugin_by_its_short_names(box, repo, given):
    box.write(repo / "plugins/a/.claude-plugin/plugin.json", '{"name": "a"}')
    catalog = {"name": "ours", "plugins": [{"name": "a", "source": "./plugins/a"}]}
    box.write(repo / ".claude-plugin/marketplace.json", json.dumps(catalog))
    commit_all(repo)
    known = {"ours": {"source": {"source": "github", "repo": "team/skills"}}}
    box.write(".claude/plugins/known_marketplaces.json", json.dumps(known))

    box.run("plugin", "add", given)

    assert delivered(box) == {"tides"}
    assert "no marketplace here" in box.run("plugin", "add", "a@theirs", code=1).err


@pytest.mark.parametrize("scope", ["user", "project"])
def test_import_pins_the_commit_that_was_installed(box, repo, scope):
    (box.folder / "agentform.yaml").unlink()
    shutil.rmtree(box.folder / "skills")
    top, first = box.home if scope == "user" else box.folder, git(repo, "rev-parse", "HEAD").strip()
    for name in ("tides", "herons"):
        shutil.copytree(repo / "skills" / name, top / ".claude/skills" / name)
    write_skill(top / ".claude/skills/herons", body="My own edit.")
    write_skill(repo / "skills/tides", body="Newer.")
    write_skill(repo / "plugins/a/skills/tides", body="Newer.")
    commit_all(repo)
    rows = {name: {"source": "team/skills", "sourceType": "github"} for name in ("tides", "herons", "gulls")}
    box.write(
        top / (".agents/.skill-lock.json" if scope == "user" else "skills-lock.json"), json.dumps({"skills": rows})
    )

    said = box.run("import", "--all", "--write", "--scope", scope, "--from", "claude-code").text

    assert first in box.read(box.folder / "agentform.yaml")
    assert "`herons` is taken as a copy" in said and "--skill gulls" in said
    box.apply()
    assert "Do it." in box.read(top / ".claude/skills/tides/SKILL.md")
    assert "My own edit." in box.read(top / ".claude/skills/herons/SKILL.md")
    box.run("outdated", code=2)
