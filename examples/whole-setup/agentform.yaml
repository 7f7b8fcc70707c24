version: 1
name: whole-setup
agents: [claude-code, codex, gemini, opencode]

servers:
  fetch: {command: uvx, args: [mcp-server-fetch@2026.10.24]}
instructions: ./instructions.md
skills: {sources: ./skills}
subagents: ./subagents
commands: ./commands
rules: ./rules

settings:
  claude-code: {model: opus}
  codex: {model_reasoning_effort: high}

policies:
  - {shell: "git push --force*", access: deny}
  - {read: "**/.env", access: deny}
hooks:
  branch: {event: session_start, run: git status --short --branch}
