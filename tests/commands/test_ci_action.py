"""The action's shell steps, the hooks and the workflows, each run by the real program."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support import AGENTFORM, ROOT, git, posix_only
from support.programs import from_conda_forge, install_env, installed, run

pytestmark = posix_only

ACTION = YAML(typ="safe").load(ROOT / "action.yml")
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
HOSTILE = "--x $(touch ran) `touch ran` \"; touch ran; '; touch ran; * ##[error]x\n::error::forged\nexit-code=0"
ACTIONLINT, PRE_COMMIT = "actionlint=1.7.12", "pre-commit==4.7.0"


def run_step(box, name, inputs=None, *, code=0, env=None, agentform=AGENTFORM):
    """As a runner does it. Gives the log, the outputs and the job summary."""
    values = {key: each.get("default", "") for key, each in ACTION["inputs"].items()} | (inputs or {})
    context = {f"${{{{ inputs.{key} }}}}": value for key, value in values.items()}
    context["${{ steps.install.outputs.agentform }}"] = str(agentform)
    temp = Path(tempfile.mkdtemp(prefix="runner temp ", dir=box.home.parent))
    script, outputs, summary = (box.write(temp / file, b"") for file in ("step.sh", "outputs", "summary"))
    script.write_text(STEPS[name]["run"])
    runner = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": box.folder, "RUNNER_TEMP": temp}
    runner |= {"GITHUB_OUTPUT": outputs, "GITHUB_STEP_SUMMARY": summary}
    given = {key: context[expression] for key, expression in STEPS[name]["env"].items()}
    bash = ("bash", "--noprofile", "--norc", "-eo", "pipefail")
    log = run(*bash, script, code=code, env={**os.environ, **(env or {}), **runner, **given})
    return log, dict(line.split("=", 1) for line in outputs.read_text().splitlines()), summary.read_text()


@pytest.fixture
def team(box):
    shutil.copytree(ROOT / "examples" / "team-project", box.folder, dirs_exist_ok=True)
    git(box.folder, "init", "-q")
    git(box.folder, "add", "-A")
    git(box.folder, "commit", "-qm", "Start")
    return box


def drift(box):
    config = box.folder / ".mcp.json"
    config.write_text(config.read_text().replace("--headless", "--headed"))


def test_no_script_holds_an_expression():
    assert not any("${{" in step["run"] for step in STEPS.values())


def test_the_action_reports_and_fails_on_drift(team):
    _, outputs, summary = run_step(team, "run", {"base": "HEAD"})
    assert (outputs["has-changes"], outputs["exit-code"]) == ("false", "0") and "In sync" in summary
    assert {*outputs} == {*ACTION["outputs"]}
    drift(team)
    log, outputs, summary = run_step(team, "run", code=2)
    assert "::error file=.mcp.json,line=3," in log
    assert "--headed" in summary and Path(outputs["markdown-file"]).read_text() == summary
    for inputs in ({"fail-on-drift": "false"}, {"command": "plan", "diff": "true"}):
        assert run_step(team, "run", inputs)[1]["has-changes"] == "true"


@pytest.mark.parametrize("name", ACTION["inputs"])
def test_hostile_input_stays_text(team, name):
    step = "install" if name == "python" else "run"
    inputs = {"fail-on-drift": "false", name: HOSTILE}
    log, outputs, _ = run_step(team, step, inputs, code=1)
    assert not list(team.home.parent.rglob("ran"))
    assert "##[" not in log and not any(line.lstrip().startswith("::error::") for line in log.splitlines())
    assert name == "python" or (outputs["exit-code"] == "1" and "has-changes" not in outputs)


@pytest.fixture
def clone(box):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is no git repository")
    folder = box.home.parent / "agentform clone"
    git(box.home, "clone", "-q", ROOT, folder)
    return folder


@pytest.mark.agents
def test_every_workflow_passes_actionlint(box):
    workflows = [*ROOT.glob(".github/workflows/*.y*ml"), *ROOT.glob("examples/*/.github/workflows/*.y*ml")]
    assert workflows
    git(box.folder, "init", "-q")
    shutil.copy(ROOT / "action.yml", box.folder)
    for number, workflow in enumerate(workflows):
        # As a local action, its metadata and the workflow's use of its inputs and outputs are checked too.
        text = workflow.read_text().replace("YOUR-ORG/agentform@YOUR-REF", "./")
        box.write(box.folder / ".github" / "workflows" / f"{number}-{workflow.name}", text)
    run(from_conda_forge(ACTIONLINT), *workflows, *box.folder.glob(".github/workflows/*"))


@pytest.mark.agents
def test_the_action_installs_itself(team, clone):
    team.write(team.folder / "venv.py", "raise SystemExit('imported from the checkout')")
    env = {**install_env(), "GITHUB_ACTION_PATH": clone}
    _, outputs, _ = run_step(team, "install", {"python": sys.executable}, env=env)
    assert "In sync" in run_step(team, "run", agentform=outputs["agentform"])[2]


@pytest.mark.agents
def test_the_hooks_stop_a_commit_with_drift(team, clone):
    pre_commit = installed(
        PRE_COMMIT,
        lambda folder: [(sys.executable, "-m", "venv", folder), (folder / "bin" / "pip", "install", "-q", PRE_COMMIT)],
    )
    hooks = [{"id": hook["id"]} for hook in YAML(typ="safe").load(clone / ".pre-commit-hooks.yaml")]
    repos = [{"repo": str(clone), "rev": git(clone, "rev-parse", "HEAD").strip(), "hooks": hooks}]
    YAML().dump({"repos": repos}, team.folder / ".pre-commit-config.yaml")
    git(team.folder, "add", "-A")
    pins = {"PIP_CONSTRAINT": (clone / "constraints.txt").as_uri()}
    run(pre_commit, "install", "--install-hooks", env=install_env() | pins)
    assert run("git", "commit", "-m", "Add the hooks").count("Passed") == len(hooks)
    drift(team)
    assert "Out of sync" in run("git", "commit", "-am", "Edit by hand", code=1)
