"""A server's fields with vars and paths filled in."""

import re
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.manifest.model import Server
from ....schema.values import Value, is_list, is_map
from ....targets.servers.server import ResolvedServer
from ...engine.claims import Keys
from ..filling import Filler

_RUNTIME_KEYS = {
    *("env_from", "allow_empty", "lifecycle", "idle_timeout", "start_timeout", "backoff", "protocol", "debug"),
    *("description", "guide"),
}


class ServerFiller(Filler):
    def server(self, name: str, server: Server) -> ResolvedServer:
        at = ("servers", name)
        command = server.command or ""
        # With a `cwd`, a relative command starts there, as it would in a shell.
        is_path = command.startswith(("~/", "~\\")) or (
            command.startswith(("./", "../", ".\\", "..\\")) and server.cwd is None
        )
        # A command that `extra` repeats is the agent's to read.
        own = (value[:1] if is_list(value) else [value] for keys in server.extra.values() for value in keys.values())
        is_path = is_path and [command] not in own
        return ResolvedServer(
            name=name,
            transport=server.transport or ("http" if server.url else "stdio"),
            command=(self.path if is_path else self.text)(command, (*at, "command")),
            args=tuple(self.text(arg, (*at, "args", index)) for index, arg in enumerate(server.args)),
            env={key: self.text(value, (*at, "env", key)) for key, value in server.env.items()},
            cwd=None if server.cwd is None else self.path(server.cwd, (*at, "cwd")),
            url=self.text(server.url or "", (*at, "url")),
            headers={key: self.text(value, (*at, "headers", key)) for key, value in server.headers.items()},
            timeout=server.timeout,
            enabled=server.enabled,
            extra=self._native(server.extra, (*at, "extra")),
            route=server.route,
            runtime=self._runtime(server, at),
        )

    def _native(self, value: Value, keys: Keys) -> Value:
        if is_map(value):
            return {key: self._native(item, (*keys, key)) for key, item in value.items()}
        if is_list(value):
            return [self._native(item, (*keys, index)) for index, item in enumerate(value)]
        return self.text(value, keys) if isinstance(value, str) else value

    def _runtime(self, server: Server, at: Keys) -> dict[str, Value]:
        settings = server.model_dump(include=_RUNTIME_KEYS, exclude_defaults=True)
        for name, line in server.env_from.items():
            # The shell fills in what is left: the environment references.
            settings["env_from"][name] = "".join(map(str, self.text(line, (*at, "env_from", name))))
        if server.proxy is not None:
            settings["proxy"] = self.text(server.proxy, (*at, "proxy"))
        if server.ca_file is not None:
            settings["ca_file"] = self.path(server.ca_file, (*at, "ca_file"))
        if server.oauth is not None:
            oauth = settings["oauth"] = server.oauth.model_dump(exclude_none=True)
            for key in oauth.keys() & {"client_id", "client_secret"}:
                oauth[key] = self.text(oauth[key], (*at, "oauth", key))
        if server.guide is not None and re.fullmatch(r"[^\n]+\.md", server.guide):
            settings["guide"] = self._guide_file(server.guide, (*at, "guide"))
        return settings

    def _guide_file(self, given: str, keys: Keys) -> str:
        from ..instructions.texts import read_markdown

        if (path := self.own_file(Path(given), keys)) is None:
            return ""
        try:
            text, self.inputs[f"guide of {keys[1]}"] = read_markdown(path, self.source.locate(*keys))
        except Refusal as refusal:
            self.problems += refusal.diagnostics
            return ""
        return text.strip("\n") if text.strip() else ""
