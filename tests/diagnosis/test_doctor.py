"""`doctor` finds each fault, changes nothing, and its remedies work as printed."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support import AGENTFORM, faults, posix_only
from support.upstreams import SCRIPTED

pytestmark = posix_only
STATE = ".local/state/agentform"
SECRET = "ghp_" + "a1B2" * 9


def scripted(box, *flags, **settings):
    args = ["-S", str(SCRIPTED), "--log", str(box.home / "server.log"), *flags]
    return {"command": sys.executable, "args": args, **settings}


def declare(box, servers=None, **more):
    servers = {"demo": scripted(box, route="wrap"), **(servers or {})}
    box.manifest({"agents": ["claude-code"], "servers": servers, **more})


def everything(box):
    paths = (path for root in (box.home, box.folder) for path in root.rglob("*"))
    return {path: (path.lstat().st_mode, path.lstat().st_mtime_ns) for path in paths}


def doctor(box, *args, **options):
    """Each finding by its check and code. The servers log their start, so that would be a change too."""
    before = everything(box)
    result = box.run("doctor", "--json", *args, code=None, **options)
    assert everything(box) == before and SECRET not in result.text
    found = [each | {"check": check["name"]} for check in result.json["checks"] for each in check["diagnostics"]]
    assert result.code == (2 if any(each["severity"] == "error" for each in found) else 0)
    grouped = {}
    for each in found:
        grouped.setdefault(f"{each['check']}/{each['code']}", []).append(each)
    return grouped


def follow(box, findings):
    """Run the last command in each remedy."""
    for line in dict.fromkeys(re.findall(r"`((?:agentform|chmod|rm) .*?)`", each["remedy"])[-1] for each in findings):
        program, *args = shlex.split(line)
        if program == "agentform":
            box.run(*args, "--yes")
        else:
            subprocess.run([program, *args], check=True)


def mend(box, found, *args):
    follow(box, [each for group in found.values() for each in group])
    assert doctor(box, *args) == {}


def entry_starts(box):
    entry = json.loads(box.read(".claude.json"))["mcpServers"]["demo"]
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    with subprocess.Popen([entry["command"], *entry["args"]], env={"PATH": os.defpath}, **pipes) as process:
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(json.dumps(hello).encode() + b"\n")
        return b'"scripted"' in process.stdout.readline()


def own(box, pattern):
    return next((box.home / STATE).glob(pattern))


def test_from_nothing_to_sound(box):
    assert list(doctor(box)) == ["manifest/no-manifest"]
    declare(box)
    found = doctor(box)
    assert list(found) == ["configs/out-of-sync"]
    follow(box, found["configs/out-of-sync"])
    out = box.run("doctor").out
    assert out.count("ok ") == 12 and "No problem found." in out


def test_missing_commands_and_variables(box):
    script = box.write(box.folder / "run", "#!/bin/sh\n")
    servers = {
        "absent": {"command": "no-such-program"},
        "plain": {"command": "./run"},
        "hidden": {"command": "${GIVEN}/run"},
        "lost": {"command": "sh", "cwd": "./nowhere"},
        "vault": {
            "command": "sh",
            "env_from": {"A": "no-such-vault show a | head -1", "B": "cd; echo b", "C": "x || pwd"},
        },
        "needy": {"command": "sh", "args": ["${UNSET}", "${OPTIONAL:-x}", "${ALLOWED}"], "allow_empty": ["ALLOWED"]},
        "off": {"command": "no-such-program", "args": ["${UNSET}"], "enabled": False},
    }
    declare(box, servers)
    found = doctor(box, env={"GIVEN": SECRET})
    commands = {each["message"].split("`")[1]: each for each in found["commands/missing-command"]}
    assert [each["message"].split("`")[1] for each in found["commands/missing-command"]] == [*commands]
    assert list(commands) == ["absent", "plain", "hidden", "vault"] and "no-such-vault" in commands["vault"]["message"]
    assert found["commands/missing-folder"][0]["line"]
    assert [each["message"] for each in found["variables/missing-variable"]] == [
        "`needy` needs UNSET, which is not set here"
    ]
    follow(box, [commands["plain"]])
    assert os.access(script, os.X_OK)


def test_damage_does_not_stop_the_other_checks(box):
    declare(box, {"absent": {"command": "no-such-program"}})
    box.apply()
    own(box, "gateways/*/launch").unlink()
    own(box, "manifests/*/state.json").write_text("{")
    lock = box.write(box.folder / "agentform.lock", "{\n<<<<<<< HEAD\n")
    always = {"state/damaged", "lock/damaged", "launchers/no-launcher"}
    assert set(doctor(box)) == always | {"commands/missing-command"}
    box.manifest("agents: [\n")
    found = doctor(box)
    assert always < set(found) and any(name.startswith("manifest/") for name in found)
    out = box.run("doctor", code=2).out
    assert "skipped  commands" in out and "partial  duplicates" in out

    declare(box)
    lock.unlink()
    own(box, "manifests/*").rename(box.home / "set-aside")
    mend(box, doctor(box))
    assert entry_starts(box)


def test_a_lost_manifest(box):
    declare(box)
    box.apply()
    (box.folder / "agentform.yaml").unlink()
    follow(box, doctor(box)["state/orphaned"])
    assert list(doctor(box)) == ["manifest/no-manifest"] and not (box.home / ".claude.json").exists()


def test_an_unfinished_apply(box, tmp_path):
    declare(box)
    with contextlib.closing(faults.Launcher(tmp_path)) as launcher:
        launcher.run(
            "apply", "--yes", before_step=lambda step: faults.KILL if step.path.name == ".claude.json" else None
        )
    found = doctor(box)
    assert list(found) == ["apply/interrupted"]
    mend(box, found)


def test_a_spoilt_launcher_and_bundle_under_another_home(box, tmp_path):
    declare(box)
    where = ("--home", tmp_path, "-f", box.folder)
    box.apply(*where)
    folder = next(tmp_path.glob(f"{STATE}/gateways/*"))
    (folder / "launch").write_text("#!/bin/sh\n")
    (folder / "launch").chmod(0o600)
    (folder / "bundle.json").write_text("{")
    found = doctor(box, *where)
    assert {"launchers/launcher-mode", "launchers/edited-launcher", "launchers/bad-bundle"} <= set(found)
    mend(box, found, *where)
    assert not (box.home / ".claude.json").exists()


@pytest.mark.parametrize(
    ("left", "findable"),
    [("nothing", False), ("a dead script", False), ("a dead script", True), ("another Python", True)],
)
def test_after_a_reinstall_elsewhere(box, tmp_path, left, findable):
    if shutil.which("agentform", path=f"{os.defpath}:/usr/local/bin:/opt/homebrew/bin"):
        pytest.skip("agentform is installed system-wide, where every launcher finds it")
    old = tmp_path / "old env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", old], check=True)
    borrowed = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    (next(old.glob("lib/*/site-packages")) / "borrowed.pth").write_text(borrowed)
    declare(box)
    command = [old / "bin" / "python", "-m", "agentform.cli", "apply", "--yes"]
    subprocess.run(command, env={**os.environ, "PATH": os.defpath}, check=True, capture_output=True)
    assert doctor(box) == {}

    shutil.rmtree(old)
    if left != "nothing":
        script = f"#!/bin/sh\n'''exec' \"{old}/bin/python\" \"$0\" \"$@\"\n' '''\n"
        box.write(old / "bin/agentform", script).chmod(0o755)
    if left == "another Python":
        (old / "bin/python").symlink_to(shutil.which("false"))
    if findable:
        (box.home / ".local/bin").mkdir()
        (box.home / ".local/bin/agentform").symlink_to(AGENTFORM)
    assert entry_starts(box) == findable
    found = doctor(box)
    assert list(found) == ["launchers/moved-runtime" if findable else "launchers/lost-runtime"]
    assert "rewrite the launcher" in box.run("plan", "--detailed-exitcode").out
    assert "`agentform apply`" in next(iter(found.values()))[0]["remedy"]
    assert box.run("apply").out.startswith("Rewrote the launcher")
    assert doctor(box) == {} and entry_starts(box)


def test_a_project_needs_agentform_on_path_and_an_apply(box):
    declare(box, scope="project")
    box.apply()
    shutil.rmtree(box.home / STATE)
    found = doctor(box, env={"PATH": str(box.home)})
    assert "launchers/lost-runtime" in found
    follow(box, found["launchers/not-applied"])
    assert doctor(box, env={"PATH": str(AGENTFORM.parent)}) == {}


def test_broken_links(box):
    for name in ("kept", "gone"):
        box.write(box.folder / f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: A skill.\n---\nText.\n")
    declare(box, skills={"sources": ["./skills"]})
    box.apply()
    shutil.rmtree(box.folder / "skills/gone")
    (box.home / ".claude/skills/foreign").symlink_to("nowhere")
    found = doctor(box)
    assert [os.path.basename(each["file"]) for each in found["links/broken-link"]] == ["foreign", "gone"]
    mend(box, found)
    (box.home / ".claude.json").unlink()
    (box.home / ".claude.json").symlink_to("unmounted")
    assert list(doctor(box)) == ["links/dangling-link"]


def test_duplicates(box):
    entries = {
        "by-hand": scripted(box),
        "first": {"command": "sh", "env": {"ACCOUNT": "a"}},
        "other-account": {"command": "sh", "env": {"ACCOUNT": "b"}},
        "second": {"command": "sh", "env": {"ACCOUNT": "a"}},
    }
    box.write(".claude.json", json.dumps({"mcpServers": entries}))
    servers = {
        "one": scripted(box, "--junk"),
        "two": scripted(box, "--junk", agents=["codex"]),
        "for-claude": scripted(box, "--flood", agents=["claude-code"]),
        "for-codex": scripted(box, "--flood", agents=["codex"]),
    }
    declare(box, servers, agents=["claude-code", "codex"])
    box.apply()
    assert [each["message"] for group in doctor(box).values() for each in group] == [
        "`two` is the same server as `one`, and both reach codex",
        "claude-code gets one server twice, as `demo` and as `by-hand`",
        "claude-code gets one server twice, as `first` and as `second`",
    ]
    declare(box, {"demo": scripted(box)}, gateway={})
    assert "by-hand" in doctor(box)["duplicates/also-native"][0]["message"]


def test_loose_modes(box):
    config = box.write(".claude.json", json.dumps({"mcpServers": {"hub": {"command": "sh", "env": {"TOKEN": SECRET}}}}))
    declare(box)
    box.apply()
    modes = {
        box.home / STATE: 0o755,
        box.write(f"{STATE}/tokens/serve/codex.token", "x"): 0o640,
        config: 0o644,
        box.folder / "agentform.yaml": 0o666,
    }
    for path, mode in modes.items():
        path.chmod(mode)
    found = doctor(box)
    assert [each["file"] for each in found["modes/loose-mode"]] == list(map(str, modes))
    mend(box, found)
