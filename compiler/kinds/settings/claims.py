"""The manifest's settings. Each key is a leaf, so what the agent or the user writes beside it stays."""

from collections.abc import Iterator
from dataclasses import dataclass

from ....schema.diagnostics import Diagnostic
from ....schema.references import EnvRef
from ....schema.secrets import mask_value
from ....schema.values import Value, dotted, is_list, is_map
from ....targets.spec.agent import Agent, SettingsFile
from ...engine.claims import Doc, Keys, Leaf, Origin, Terms
from ...workspace.variables import Variables
from ..filling import Filler, own_paths
from ..kind import Context
from .files import is_under, leaves, settings_doc

SETTING = Terms(
    "settings", "setting", keeping="this value, run `agentform import --only {resource} --prefer {agent} --write`"
)


def setting_claims(context: Context) -> tuple[list[Leaf], list[Diagnostic]]:
    source, claims = context.source, list[Leaf]()
    paths = own_paths(source, context.machine) | dict(context.paths)
    filler = Filler(source, Variables(source.manifest, context.profile, paths))
    for name, settings in source.manifest.settings.items():
        if (agent := context.agents.get(name)) is None or not settings:
            continue
        if agent.settings and (doc := settings_doc(context, agent)):
            is_shared = context.workspace.in_project or bool(context.layout and context.layout.reaches_git(doc.path))
            claims += _Writer(filler, agent, agent.settings, doc, is_shared).claims(settings)
        else:
            message = f"agentform knows no settings file of {name} in {source.manifest.scope} scope"
            filler.fail(("settings", name), "no-settings-file", message, "Remove these, and set them in the agent.")
    return claims, filler.problems


@dataclass
class _Writer:
    filler: Filler
    agent: Agent
    own: SettingsFile
    doc: Doc
    is_shared: bool

    def claims(self, settings: dict[str, Value]) -> Iterator[Leaf]:
        at = ("settings", self.agent.id)
        for path, value in leaves(self._filled(settings, at, ""), self.own, self.doc):
            keys = (*at, *(key for key in path if not key.startswith("\0")))
            if is_under(path, self.own.consent):
                message = f"`{dotted(path[:2])}` records what you trust, and only you may give that"
                self.filler.fail(keys, "trust-record", message, f"Remove it, and answer when {self.agent.title} asks.")
            elif value != {}:
                yield Leaf(self.doc, path, value, Origin(SETTING, f"{self.agent.id}.{path[0]}", keys))

    def _filled(self, value: Value, keys: Keys, name: str) -> Value:
        if is_map(value):
            return {key: self._filled(item, (*keys, key), key) for key, item in value.items()}
        if is_list(value):
            return [self._filled(item, (*keys, index), name) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        parts = self.filler.text(value, keys)
        text = "".join(part if isinstance(part, str) else self._reference(part, keys) for part in parts)
        if mask_value(text, name) != text:
            remedy = "Keep it in an environment variable, and write ${NAME} here."
            if not self.own.expands:
                remedy = f"Export it in your shell instead: {self.agent.title} reads no variables in this file."
            self.filler.fail(
                keys, "literal-secret", f"`{name}` looks like a secret, and those are never written", remedy
            )
        if self.is_shared and (causes := sorted(self.filler.varying.get(keys, ()))):
            message = f"${{{causes[0]}}} differs between machines or profiles, and git tracks {self.doc.path.name}"
            self.filler.fail(
                keys, "not-portable", message, "Write `~` or $HOME where the agent takes it, or a relative path."
            )
        return text

    def _reference(self, reference: EnvRef, keys: Keys) -> str:
        known = self.agent.mcp.dialect.references if self.agent.mcp and self.own.expands else None
        form = known and (known.form if reference.default is None else known.form_with_default)
        if not form:
            what = "with a default " * bool(known)
            message = (
                f"{self.agent.title} reads no variable {what}in {self.doc.path.name}, and its value is never written"
            )
            remedy = f"If a shell is to read it, write $${{{reference.name}}}. Otherwise export it, or use a var."
            self.filler.fail(keys, "no-reference", message, remedy)
            return ""
        return form.replace("DEFAULT", "\0").replace("NAME", reference.name).replace("\0", reference.default or "")
