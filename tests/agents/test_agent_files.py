import pytest

from agentform.targets.agents import AGENTS
from agentform.targets.spec.machine import Machine


def first_file(agent, os, home, **env):
    return AGENTS[agent].mcp.user_files(Machine(os, home, env))[0].relative_to(home).as_posix()


@pytest.mark.parametrize(
    ("agent", "os", "expected"),
    [
        ("claude-code", "windows", ".claude.json"),
        ("codex", "macos", ".codex/config.toml"),
        ("gemini", "linux", ".gemini/settings.json"),
        ("opencode", "windows", ".config/opencode/opencode.json"),
        ("cursor", "macos", ".cursor/mcp.json"),
        ("vscode", "linux", ".config/Code/User/mcp.json"),
        ("vscode", "macos", "Library/Application Support/Code/User/mcp.json"),
        ("vscode", "windows", "AppData/Roaming/Code/User/mcp.json"),
        ("claude-desktop", "linux", ".config/Claude/claude_desktop_config.json"),
        ("claude-desktop", "macos", "Library/Application Support/Claude/claude_desktop_config.json"),
        ("claude-desktop", "windows", "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("zed", "macos", ".config/zed/settings.json"),
        ("zed", "windows", "AppData/Roaming/Zed/settings.json"),
        ("goose", "macos", ".config/goose/config.yaml"),
        ("roo", "linux", ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"),
        ("windsurf", "windows", "AppData/Roaming/devin/mcp_config.json"),
        ("goose", "windows", "AppData/Roaming/Block/goose/config/config.yaml"),
    ],
)
def test_default_user_file(agent, os, expected, box):
    assert first_file(agent, os, box.home) == expected


@pytest.mark.parametrize(
    ("agent", "os", "variable", "expected"),
    [
        ("claude-code", "linux", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
        ("codex", "linux", "CODEX_HOME", "moved/config.toml"),
        ("gemini", "linux", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
        ("opencode", "linux", "OPENCODE_CONFIG", "moved"),
        ("opencode", "macos", "XDG_CONFIG_HOME", "moved/opencode/opencode.json"),
        ("vscode", "windows", "APPDATA", "moved/Code/User/mcp.json"),
        ("zed", "linux", "XDG_CONFIG_HOME", "moved/zed/settings.json"),
        ("zed", "macos", "XDG_CONFIG_HOME", ".config/zed/settings.json"),
        ("copilot", "linux", "COPILOT_HOME", "moved/mcp-config.json"),
        ("qwen", "linux", "QWEN_HOME", "moved/settings.json"),
        ("kilo", "macos", "XDG_CONFIG_HOME", "moved/kilo/kilo.jsonc"),
        ("cline", "linux", "CLINE_DIR", "moved/data/settings/cline_mcp_settings.json"),
        ("cline", "linux", "CLINE_DATA_DIR", "moved/settings/cline_mcp_settings.json"),
        ("cline", "linux", "CLINE_MCP_SETTINGS_PATH", "moved"),
        ("amp", "linux", "AMP_SETTINGS_FILE", "moved"),
        ("crush", "linux", "CRUSH_GLOBAL_CONFIG", "moved/crush.json"),
        ("goose", "windows", "GOOSE_PATH_ROOT", "moved/config/config.yaml"),
    ],
)
def test_a_variable_counts_only_through_the_machine(agent, os, variable, expected, box, monkeypatch):
    default = first_file(agent, os, box.home)
    monkeypatch.setenv(variable, str(box.home / "moved"))
    assert first_file(agent, os, box.home) == default
    assert first_file(agent, os, box.home, **{variable: ""}) == default
    assert first_file(agent, os, box.home, **{variable: str(box.home / "moved")}) == expected


def test_claude_desktop_prefers_the_folder_of_an_msix_install(box):
    private = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude"
    (box.home / private).mkdir(parents=True)
    assert first_file("claude-desktop", "windows", box.home) == f"{private}/claude_desktop_config.json"
