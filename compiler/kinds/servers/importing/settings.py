"""Servers' settings: written without this machine's paths, compared by what they mean, and shown masked."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from .....schema.loading.loader import ManifestSource
from .....schema.manifest.model import Server
from .....schema.references import BadReference
from .....schema.secrets import mask_text
from .....schema.values import ABSENT, KeyPath, Value, dotted, each_text, flatten, is_list, lookup, nest, same
from ....importing.findings import Difference, difference
from ....report.masking import masked, strings
from ....workspace.variables import Variables

Settings = dict[str, Value]
Fields = Mapping[KeyPath, Value]

CONNECTION = {"command", "args", "env", "cwd", "url", "headers", "timeout", "enabled", "env_from", "transport"}
_PROGRAM_PATHS = ("command", "cwd")
"""A manifest reads `~` and `./` in these."""
_WITH_PATHS = (*_PROGRAM_PATHS, "args", "env")
_FILLED_AT_PLAN_TIME = r"(?<!\$)\$\{(?:var\.[\w-]+|path\.(?:home|manifest)|HOME)\}"
_PROJECT_IN_OTHER_WORDS = r"\$?\$\{(?:workspaceFolder|workspaceRoot|CLAUDE_PROJECT_DIR)(?::-\.)?\}"
"""Also in an agent that has no such word, to which people copy it."""


class PathSpeller:
    """For one manifest on one machine."""

    def __init__(self, source: ManifestSource, home: Path, profile: str | None) -> None:
        folder, self.in_project = source.path.parent, source.manifest.scope == "project"
        self.paths = {"home": str(home), "manifest": str(folder)}
        self.variables = Variables(source.manifest, profile, self.paths)
        self.folders = {str(home): "${path.home}"} if home.parent != home else {}
        if not home.is_relative_to(folder):
            self.folders[str(folder)] = "${path.project}" if self.in_project else "${path.manifest}"

    def portable(self, settings: Settings) -> Settings:
        result = settings | {key: each_text(settings[key], self._relative) for key in _WITH_PATHS if key in settings}
        for key in result.keys() & _PROGRAM_PATHS:
            result[key] = re.sub(r"^\$\{path\.home\}(?=$|[/\\])", "~", result[key])
        if "extra" in result and not self.in_project:
            result["extra"] = each_text(result["extra"], self._without_folders)
        return result

    def meaning(self, settings: Settings) -> Fields:
        """Equal for settings that start the same server."""
        filled: Settings = each_text(settings, lambda text: re.sub(_FILLED_AT_PLAN_TIME, self._filled, text))
        for key in filled.keys() & _PROGRAM_PATHS:
            if filled[key] == "~" or filled[key].startswith(("~/", "~\\")):
                filled[key] = self.paths["home"] + filled[key][1:]
            elif filled[key].startswith("./") and not self.in_project and (key == "cwd" or "cwd" not in filled):
                filled[key] = os.path.join(self.paths["manifest"], filled[key][2:])
        filled = self.portable(filled)
        try:
            filled = Server.model_validate(filled).model_dump(include=CONNECTION, exclude_defaults=True)
        except ValidationError:
            return flatten(filled)
        return {path: value for path, value in flatten(filled).items() if (path[0], value) not in _USUAL}

    def patched(self, written: Settings, before: Settings, after: Settings) -> Settings:
        """`written` with the step from `before` to `after`. What that step leaves alone keeps its vars."""
        old, new = self.meaning(before), self.meaning(after)
        fields = flatten(written)
        if (("url",) in old) != (("url",) in new):
            fields.pop(("transport",), None)
        for path in {**old, **new}:
            if path[0] == "env_from" or same(old.get(path, ABSENT), new.get(path, ABSENT)):
                continue
            if path not in new:
                fields.pop(path, None)
            elif path == ("args",):
                spelled = dict(zip(self.meaning(written).get(path, ()), written.get("args", ()), strict=False))
                fields[path] = [spelled.get(word, word) for word in new[path]]
            else:
                fields[path] = lookup(self.portable(after), path)
        return nest(fields)

    def _filled(self, reference: re.Match[str]) -> str:
        try:
            return "".join(map(str, self.variables.fill(reference[0].replace("${HOME}", "${path.home}")).text))
        except BadReference:
            return reference[0]

    def _relative(self, text: str) -> str:
        return self._without_folders(re.sub(_PROJECT_IN_OTHER_WORDS, "${path.project}", text))

    def _without_folders(self, text: str) -> str:
        for folder in sorted(self.folders, key=len, reverse=True):
            whole_path = rf"""(?:(?<=file://)|(?<![\w./\\$}}~-])){re.escape(folder)}(?=$|[/\\:;,"'\s])"""
            text = re.sub(whole_path, self.folders[folder], text)
        return text


_USUAL = (("transport", "stdio"), ("transport", "http"))


def shown(settings: Value) -> Value:
    """Someone else wrote it, so of `env` and `headers` only the references may be seen."""
    references = [text for text in strings(settings) if re.fullmatch(r"(?:Bearer )?\$\{[\w.]+\}", text)]
    return masked(settings, (), [references])


def differences(versions: Sequence[Fields]) -> list[Difference]:
    visible = [shown(nest({p: f"{v:g}s" if p == ("timeout",) else v for p, v in each.items()})) for each in versions]
    found: list[Difference] = []
    for path in dict.fromkeys(path for fields in versions for path in fields):
        values = [fields.get(path, ABSENT) for fields in versions]
        if not all(same(values[0], value) for value in values):
            found.append(difference(mask_text(dotted(path)), values, [_cell(lookup(each, path)) for each in visible]))
    return found


def _cell(value: Value) -> str | None:
    if is_list(value):
        return " ".join(word if isinstance(word, str) and re.fullmatch(r"\S+", word) else repr(word) for word in value)
    return None if value is ABSENT else value if isinstance(value, str) and value else json.dumps(value)
