"""The agents that agentform can configure, by id."""

from ..spec.agent import Agent
from .amp import AMP
from .claude_code import CLAUDE_CODE
from .claude_desktop import CLAUDE_DESKTOP
from .cline import CLINE
from .codex import CODEX
from .copilot import COPILOT
from .crush import CRUSH
from .cursor import CURSOR
from .dsh import DSH
from .gemini import GEMINI
from .goose import GOOSE
from .kilo import KILO
from .kiro import KIRO
from .opencode import OPENCODE
from .qwen import QWEN
from .roo import ROO
from .vscode import VSCODE
from .windsurf import WINDSURF
from .zed import ZED

AGENTS: dict[str, Agent] = {
    agent.id: agent
    for agent in (
        CLAUDE_CODE,
        CODEX,
        GEMINI,
        OPENCODE,
        CURSOR,
        VSCODE,
        CLAUDE_DESKTOP,
        ZED,
        GOOSE,
        COPILOT,
        QWEN,
        KILO,
        CLINE,
        ROO,
        WINDSURF,
        KIRO,
        AMP,
        CRUSH,
        DSH,
    )
}
