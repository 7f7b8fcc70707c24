"""What the `tool` commands say of a server that does not start."""


def test_a_shell_is_not_told_to_wait_or_to_call_a_gateway_tool(box):
    box.manifest({"agents": ["codex"], "gateway": {}, "servers": {"a": {"command": "x", "env_from": {"K": "exit 1"}}}})
    box.apply()
    said = box.run("tool", "list", code=1).err
    assert "failed with exit code 1" in said and "tried again" not in said
