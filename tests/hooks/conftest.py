from real_agents.conftest import network  # noqa: F401
