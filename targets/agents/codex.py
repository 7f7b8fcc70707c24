from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OwnPlugins, ReadingLimit, SettingsFile
from ..spec.asking import GREETING, Asking
from ..spec.dialect import Dialect, Forwarding, Switch, Timeout
from ..spec.hooks import USUAL_EVENTS, USUAL_REPLY, Hooks, OwnFile, OwnRules
from ..spec.permissions import TOOL, Permissions, RulePlace
from ..spec.prompts import (
    NAMED,
    PromptFiles,
    UserOnly,
)
from ..spec.tools import ToolNames

_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")


def _profiles(folder: Path) -> dict[str, Path]:
    return {file.name.removesuffix(".config.toml"): file for file in sorted(folder.glob("*.config.toml"))}


CODEX = Agent(
    id="codex",
    title="Codex",
    rank=2,
    evidence=Evidence("run", "0.177.3"),
    commands=("codex",),
    traces=lambda machine: [machine.folder("CODEX_HOME", ".codex")],
    mcp=Mcp(
        format="toml",
        key=("mcp_servers",),
        user_files=lambda machine: [machine.folder("CODEX_HOME", ".codex") / "config.toml"],
        project_files=(".codex/config.toml",),
        dialect=Dialect(
            types={"stdio": None, "http": None},
            cwd="cwd",
            headers="http_headers",
            timeout=Timeout("tool_timeout_sec", "seconds", fractions=True),
            switch=Switch("enabled"),
            forwarding=Forwarding(env="env_vars", headers="env_http_headers", bearer="bearer_token_env_var"),
            name_characters="A-Za-z0-9_:@/.-",
        ),
        implied={("args",): [], ("enabled",): True},
        permissions=Permissions(
            places={
                "deny": RulePlace(("disabled_tools",)),
                "ask": RulePlace(("tools", TOOL, "approval_mode"), "prompt"),
                "approve": RulePlace(("tools", TOOL, "approval_mode"), "approve"),
            },
            allow_list="enabled_tools",
        ),
        profiles=_profiles,
        relists=False,
        result_room=12_000,  # With a model that it does not know.
    ),
    user_skills=lambda machine: [machine.home / ".agents/skills", machine.folder("CODEX_HOME", ".codex") / "skills"],
    project_skills=(".agents/skills", ".codex/skills"),
    lists_copies_twice=True,
    skips_linked_skill_file=True,
    instructions=InstructionFiles(
        user=lambda machine: [machine.folder("CODEX_HOME", ".codex") / name for name in _INSTRUCTIONS],
        project=_INSTRUCTIONS,
        usual_name="AGENTS.md",
        project_limit=ReadingLimit(32 * 1024, "project_doc_max_bytes"),
    ),
    user_only_skills=UserOnly(files={"agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n"}),
    former_commands=lambda machine: [machine.folder("CODEX_HOME", ".codex") / "prompts"],
    tools=ToolNames({"Bash": "Bash", "Edit": "apply_patch", "Write": "apply_patch"}, "mcp__{server}__{tool}"),
    prompts={
        "subagents": PromptFiles(
            lambda machine: machine.folder("CODEX_HOME", ".codex") / "agents",
            ".codex/agents",
            suffix=".toml",
            body_key="developer_instructions",
            follows_links=False,
            keys=NAMED,
        )
    },
    settings=SettingsFile(
        bookkeeping=("notice", "*nux", "*_acknowledged", "marketplaces.*.last_*", "desktop"),
        consent=("projects", "hooks.state"),
        whole_lists=("notify", "tui.status_line", "tui.terminal_title", "project_doc_fallback_filenames", "*.args"),
    ),
    own_plugins=OwnPlugins(
        ("servers", "skills", "hooks"),
        "plugins",
        lambda machine, name, market: machine.folder("CODEX_HOME", ".codex") / "plugins/cache" / market / name,
    ),
    hooks=Hooks(
        USUAL_EVENTS,
        file=OwnFile(lambda machine: machine.folder("CODEX_HOME", ".codex") / "hooks.json", ".codex/hooks.json"),
        reply={key: USUAL_REPLY[key] for key in ("context", "note")},
        trusts_by_position=True,
        consent="After the apply, start Codex and trust it under /hooks.",
    ),
    own_rules=OwnRules(
        "prefix-rules",
        OwnFile(
            lambda machine: machine.folder("CODEX_HOME", ".codex") / "rules/{name}.agentform.rules",
            ".codex/rules/{name}.agentform.rules",
        ),
    ),
    asking=Asking(
        (
            *("exec", "--skip-git-repo-check", "--ephemeral", '--config=model_provider="agentform"'),
            '--config=model_providers.agentform={name="stand-in",base_url="<url>/v1",env_key="AGENTFORM_MODEL_KEY"}',
            *(
                "--config=analytics.enabled=false",
                "--config=features.shell_snapshot=false",
                "--config=notify=[]",
                GREETING,
            ),
        ),
        env={"AGENTFORM_MODEL_KEY": "<key>"},
        # Without the project's file, all that it knows of a server is that we require it.
        distrust="invalid transport",
        requiring="--config=mcp_servers.<name>.required=true",
    ),
)
