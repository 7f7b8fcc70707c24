"""`check --repo` in a bare clone with an empty home, for each way of keeping dotfiles."""

import json
import shutil

import pytest
import tomlkit

from agentform.compiler.workspace.git.home_places import agent_places
from agentform.targets.agents import AGENTS
from agentform.targets.spec.machine import Machine
from support import git, posix_only

pytestmark = posix_only

TOML = '[mcp_servers.notes]\ncommand = "run"\nargs = ["one"]\n'
JSON = '{"servers": {"notes": {"type": "stdio", "command": "run", "args": ["one"]}}}'
VSCODE = ".config/Code/User/mcp.json"


def declare(box, agents=("codex",), **more):
    agents = agents if isinstance(agents, dict) else list(agents)
    box.manifest({"name": "dots", "agents": agents, "servers": {"notes": {"command": "run", "args": ["one"]}}, **more})
    git(box.folder, "init", "-q")


def keep(box, name, text=TOML):
    return box.write(box.folder / name, text)


def link(box, place, name):
    (box.home / place).parent.mkdir(parents=True, exist_ok=True)
    (box.home / place).symlink_to(box.folder / name)


def edit(path, old="one", new="two"):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


class Clone:
    """Of all that the sandbox's folder holds now, with a home of its own."""

    def __init__(self, box):
        git(box.folder, "add", "-A")
        git(box.folder, "commit", "-qm", "Keep", "--allow-empty")
        self.box, self.top, self.home = box, box.home.parent / "clone", box.home.parent / "other home"
        shutil.rmtree(self.top, ignore_errors=True)
        git(box.folder, "clone", "-q", ".", self.top)
        self.home.mkdir(exist_ok=True)

    def run(self, *args, code=0):
        return self.box.run(*args, code=code, cwd=self.top, env={"HOME": str(self.home)})

    def check(self, code=0):
        result = self.run("check", "--repo", "--json", code=code)
        assert "agentform-" not in result.out.replace(str(self.top.parent), "")
        return result.json


def codes(report):
    return [each["code"] for each in report["diagnostics"]]


def rows(box):
    return json.loads((box.folder / "agentform.lock").read_text())["manifests"]["agentform.yaml"]["tracked"]


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("codex", ".codex/config.toml", TOML),
        ("codex", "home/.codex/config.toml", TOML),
        ("codex", "stow/codex/dot-codex/config.toml", TOML),
        ("codex", "private_dot_codex/private_config.toml", TOML),
        ("vscode", "code/Library/Application Support/Code/User/mcp.json", JSON),
        ("vscode", "AppData/Roaming/Code/User/mcp.json", JSON),
        ({"codex": {"path": "codex/config.toml"}}, "codex/config.toml", TOML),
        ({"codex": {"path": "~/work/codex.toml"}}, "pkg/work/codex.toml", TOML),
    ],
)
def test_a_file_is_found_by_its_name(box, agent, name, text):
    declare(box, agent if isinstance(agent, dict) else [agent])
    keep(box, name, text)
    clone = Clone(box)
    assert clone.check().items() >= {"verdict": "in-sync", "compared": 1, "skipped": []}.items()
    edit(clone.top / name)
    (file,) = clone.check(2)["files"]
    assert (file["path"], file["shown"], file["changes"][0]["action"]) == (str(clone.top / name), name, "update")
    assert not list(clone.home.iterdir())


def test_each_systems_copy_is_compared(box):
    declare(box, ["vscode"])
    keep(box, f"code/{VSCODE}", JSON)
    mac = keep(box, "code/Library/Application Support/Code/User/mcp.json", JSON)
    assert Clone(box).check()["compared"] == 2
    edit(mac)
    Clone(box).check(2)


def test_chezmois_root_holds_the_source_and_a_template_is_named(box):
    declare(box, ["codex", "vscode", "cursor"])
    keep(box, ".chezmoiroot", "home\n")
    keep(box, ".codex/config.toml", "# For working on this repository.\n")
    keep(box, "home/dot_codex/config.toml")
    keep(box, "home/dot_config/Code/User/mcp.json.tmpl", "{{ broken")
    keep(box, "home/dot_cursor/encrypted_private_mcp.json.age", "cipher")
    report = Clone(box).check()
    assert (report["verdict"], report["compared"]) == ("partial", 1)
    assert {each["path"]: each["reason"] for each in report["skipped"]} == {
        "home/dot_config/Code/User/mcp.json.tmpl": "it is a template",
        "home/dot_cursor/encrypted_private_mcp.json.age": "it is an encrypted file",
    }


def test_the_real_home_is_never_read(box):
    declare(box, ["codex", "cursor"])
    broken = box.write(".codex/config.toml", "[broken")
    box.write(".cursor/mcp.json", "{broken")
    (box.folder / "codex/.codex").mkdir(parents=True)
    (box.folder / "codex/.codex/config.toml").symlink_to(broken)
    git(box.folder, "add", "-A")
    report = box.run("check", "--repo", "--json").json
    assert report["verdict"] == "nothing-compared" and len(report["skipped"]) == 2
    assert "In sync" not in box.run("check", "--repo").text


def test_of_two_hosts_files_the_lock_says_which(box):
    declare(box)
    keep(box, "desk/.codex/config.toml")
    keep(box, "laptop/.codex/config.toml", "")
    assert Clone(box).check()["verdict"] == "nothing-compared"
    link(box, ".codex", "desk/.codex")
    box.apply()
    assert Clone(box).check()["verdict"] == "in-sync"


def linked_under_any_name(box, **more):
    declare(box, ["codex", "vscode"], instructions="./rules.md", skills={"sources": ["./skills"]}, **more)
    keep(box, "rules.md", "Be brief.\n")
    keep(box, "skills/review/SKILL.md", "---\nname: review\ndescription: Reviews code.\n---\nLook.\n")
    for place, name in {".codex/config.toml": "a.toml", ".codex/AGENTS.md": "b.md", VSCODE: "c.json"}.items():
        keep(box, name, "")
        link(box, place, name)
    (box.folder / "views").mkdir()
    link(box, ".agents/skills", "views")
    box.apply()


def test_apply_records_links_under_any_name_and_a_second_machine_leaves_the_rows(box):
    linked_under_any_name(box, gateway={})
    assert {key: row["path"] for key, row in rows(box).items()} == {
        "~/.agents/skills": "views",
        "~/.codex/AGENTS.md": "b.md",
        "~/.codex/config.toml": "a.toml",
        f"~/{VSCODE}": "c.json",
    }
    clone = Clone(box)
    assert clone.check().items() >= {"compared": 3, "compared_skills": 1, "has_changes": False}.items()
    clone.run("apply", "--yes")
    assert git(clone.top, "status", "--porcelain") == ""
    for name, old in {"a.toml": "exec", "b.md": "brief", "c.json": "exec"}.items():
        edit(clone.top / name, old, "other")
        assert clone.check(2)["verdict"] == "out-of-sync"
        git(clone.top, "checkout", name)


def test_a_skill_that_was_added_without_an_apply_is_drift(box):
    linked_under_any_name(box)
    keep(box, "skills/new/SKILL.md", "---\nname: new\ndescription: Is new.\n---\nLook.\n")
    assert [each["name"] for each in Clone(box).check(2)["folders"][0]["changes"]] == ["new"]


@pytest.mark.parametrize("name", ["a.toml", "views"])
def test_a_recorded_path_that_is_gone_fails_until_an_apply_forgets_it(box, name):
    linked_under_any_name(box)
    clone = Clone(box)
    git(clone.top, "rm", "-qr", name)
    assert "tracked-missing" in codes(clone.check(2))
    clone.run("apply", "--yes")
    assert "tracked-missing" not in codes(clone.check())


def test_a_missing_row_is_no_drift(box):
    declare(box)
    keep(box, "a.toml")
    link(box, ".codex/config.toml", "a.toml")
    box.apply()
    (box.folder / "agentform.lock").unlink()
    assert box.run("check", "--json").json["verdict"] == "in-sync"


def test_a_machine_that_links_another_file_says_so_and_keeps_the_row(box):
    declare(box)
    keep(box, "a.toml"), keep(box, "b.toml")
    link(box, ".codex/config.toml", "a.toml")
    box.apply()
    (box.home / ".codex/config.toml").unlink()
    link(box, ".codex/config.toml", "b.toml")
    assert "leads to b.toml here" in box.apply().err
    assert rows(box) == {"~/.codex/config.toml": {"path": "a.toml"}}
    box.apply("--force")
    assert rows(box) == {"~/.codex/config.toml": {"path": "b.toml"}}


def test_what_the_first_release_committed_passes_and_hears_of_the_migration(box):
    declare(box, gateway={})
    box.apply()  # Untracked, so in the form that 0.1.0 gave every file.
    text = box.read(".codex/config.toml")
    assert str(box.home) in text
    keep(box, "codex/.codex/config.toml", text)
    clone = Clone(box)
    assert "machine-paths" in codes(clone.check())
    edit(clone.top / "codex/.codex/config.toml", "/launch", "/other")
    clone.check(2)


def test_an_agent_that_gets_no_instructions_is_part_of_the_verdict(box):
    declare(box, ["cursor"], instructions="./rules.md")
    keep(box, "rules.md", "Be brief.\n")
    box.apply()
    report = box.run("check", "--json").json
    assert (report["verdict"], [each["code"] for each in report["skipped"]]) == ("partial", ["no-instruction-file"])
    assert not (box.folder / "agentform.lock").exists()


def test_a_bare_repository_in_the_home_counts(box):
    box.write(".codex/config.toml", "")
    git(box.home, "init", "-q", "--bare", ".cfg")
    git(box.home, "--git-dir=.cfg", "--work-tree=.", "add", ".codex/config.toml")
    box.manifest({"agents": ["codex"], "gateway": {}})
    box.apply()
    assert str(box.home) not in box.read(".codex/config.toml")


def test_a_dead_link_in_the_place_of_a_skill_is_out_of_sync(box):
    declare(box, skills={"sources": ["./skills"]})
    keep(box, "skills/review/SKILL.md", "---\nname: review\ndescription: Reviews code.\n---\nLook.\n")
    link(box, ".agents/skills/review", "nowhere")
    assert box.run("check", "--json", code=2).json["folders"][0]["changes"][0]["action"] == "conflict"


def test_what_windows_wrote_passes_on_another_system(box):
    declare(box, gateway={})
    keep(box, "codex/.codex/config.toml", "")
    link(box, ".codex/config.toml", "codex/.codex/config.toml")
    box.apply()
    entry = tomlkit.parse(box.read(".codex/config.toml"))
    (gateway,) = entry["mcp_servers"].values()
    launcher = gateway["args"][1].split()[1].rpartition("/")[2]
    gateway.update(command="agentform", args=["serve", "--launcher", launcher, "--agent", "codex"])
    box.write(".codex/config.toml", tomlkit.dumps(entry))
    assert Clone(box).check()["system"] == "windows"


def test_an_ignored_lock_is_pointed_out(box):
    declare(box)
    keep(box, ".gitignore", "*.lock\n"), keep(box, "a.toml")
    link(box, ".codex/config.toml", "a.toml")
    assert "ignored-input" in codes(box.run("plan", "--json").json)


def test_a_source_that_git_ignores_is_named(box):
    git(box.folder, "init", "-q")
    box.write(box.folder / ".gitignore", "/*\n!/agentform.*\n")
    box.manifest({"agents": ["codex"]})
    box.run("skill", "add", "notes")
    assert "git add -f skills`" in box.run("plan").err
    keep(box, ".gitignore", "*.lock\n!agentform.lock\n")
    assert codes(box.run("plan", "--json").json) == []


def test_a_home_that_is_the_work_tree_needs_no_rows(box):
    box.write("agentform.yaml", "version: 1\nagents: [codex, claude-code]\nservers: {notes: {command: run}}\n")
    git(box.home, "init", "-q")
    box.apply(cwd=box.home)
    git(box.home, "add", "agentform.yaml", ".codex")
    box.write(".claude.json", "{broken")
    assert box.run("check", "--repo", "--json", cwd=box.home).json["compared"] == 1
    assert not (box.home / "agentform.lock").exists()


@pytest.mark.parametrize("system", ["macos", "windows"])
def test_the_locks_keys_are_the_same_on_every_system(box, system):
    def keys(machine):
        return {place.key for place in agent_places(AGENTS.values(), machine)}

    moved = {"CODEX_HOME": str(box.folder), "XDG_CONFIG_HOME": str(box.folder / "config")}
    assert keys(Machine(system, box.home, moved)) == keys(Machine("linux", box.home, {}))


def test_a_row_goes_with_the_last_thing_in_its_folder_and_stays_in_a_sparse_checkout(box):
    linked_under_any_name(box)
    Clone(box)
    declare(box, ["codex", "vscode"])
    box.apply()
    assert "~/.agents/skills" not in rows(box)
    clone = Clone(box)
    git(clone.top, "sparse-checkout", "set", "--no-cone", "/agentform.*")
    clone.run("apply", "--yes")
    assert git(clone.top, "status", "--porcelain") == ""


def test_a_deleted_view_is_drift_without_the_lock(box):
    declare(box, skills={"sources": ["./skills"]})
    for name in ("one", "two"):
        keep(box, f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: Is {name}.\n---\nLook.\n")
    (box.folder / "pkg/.agents").mkdir(parents=True)
    link(box, ".agents", "pkg/.agents")
    box.apply()
    clone = Clone(box)
    git(clone.top, "rm", "-q", "agentform.lock")
    clone.check()
    git(clone.top, "rm", "-q", "pkg/.agents/skills/two")
    assert clone.check(2)["summary"]["create"] == 1
