"""One subagent, command or rule in an agent's own form, and back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import field, replace

from ...schema.frozen import frozen
from ...schema.values import Value, is_list, same
from ..spec.agent import Agent
from ..spec.prompts import Placeholders, PromptFiles, PromptKind, Scoping
from . import placeholders, tool_limits
from .files import Page

_MEANINGFUL: dict[PromptKind, tuple[str, ...]] = {
    "subagents": (
        *("model", "effort", "permissionMode", "maxTurns", "skills", "mcpServers", "hooks"),
        *("memory", "background", "isolation", "initialPrompt"),
    ),
    "commands": ("allowed-tools", "disallowed-tools", "model", "effort", "context", "agent", "hooks"),
    "rules": (),
}
"""The keys whose loss changes what happens. A colour or a hint does not."""
_SAYS_NOTHING: tuple[Value, ...] = (None, False, "inherit", "default", "", [])
_MOST_DESCRIPTION = 1024


@frozen
class Prompt:
    """In the reference form."""

    kind: PromptKind
    name: str
    """A command's or rule's may hold slashes."""
    header: Mapping[str, Value]
    body: str
    extra: Mapping[str, Mapping[str, Value]] = field(default_factory=dict[str, Mapping[str, Value]])
    """By agent, keys of its own header. Null removes one."""

    @property
    def paths(self) -> list[str]:
        value = self.header.get("paths")
        return [str(each) for each in value] if is_list(value) else _between_commas(value)

    @property
    def description(self) -> str:
        first_line = next((line.strip("# \t") for line in self.body.split("\n") if line.strip("# \t")), self.name)
        return str(self.header.get("description") or first_line[:100]).strip()


@frozen
class Rendered:
    page: Page
    lost: Sequence[str] = ()
    wider: str | None = None


def slug(name: str) -> str:
    """A name that every agent takes."""
    return re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-_")[:64].rstrip("-")


def file_name(prompt: Prompt, form: PromptFiles) -> str:
    if prompt.kind == "subagents":
        return slug(prompt.name) + form.suffix
    return (prompt.name if form.nests else prompt.name.replace("/", "-")) + form.suffix


def render(prompt: Prompt, agent: Agent, form: PromptFiles, rules: Mapping[str, str] | None = None) -> Rendered:
    extra, source, body = prompt.extra.get(agent.id, {}), dict(prompt.header), prompt.body
    if prompt.kind == "subagents":
        source = {"name": prompt.name, **source} if form.is_reference else source | {"name": slug(prompt.name)}
    if form.is_reference:
        return Rendered(Page(_with(source, extra), body))
    header = {own: source[key] for key, own in form.keys.items() if source.get(key) is not None} | dict(form.fixed)
    lost, wider = _lost(prompt, form.keys, extra), None
    if prompt.kind == "subagents":
        limited = tool_limits.limited(source, form.limit, agent.tools, rules or {})
        header |= limited.header
        if {form.limit.key, form.limit.deny_key, "tools"}.isdisjoint(extra):
            lost, wider = [*lost, *limited.lost], limited.wider
            body = f"{body.rstrip()}\n\n{limited.advice}\n" if limited.advice else body
        body = body if body.strip() else prompt.description  # Some agents refuse an empty one.
    elif prompt.kind == "commands":
        body, lacking = placeholders.translated(body, tool_limits.listed(source.get("arguments")), form.placeholders)
        lost += lacking
    elif form.scoping:
        header |= _scoped(prompt.paths, form.scoping)
    return Rendered(Page(_with(header, extra), body), lost, wider)


def as_skill(prompt: Prompt, readers: Sequence[Agent]) -> Rendered:
    """A command for agents that have none. They share the file."""
    names = tool_limits.listed(prompt.header.get("arguments"))
    body, lacking = placeholders.translated(prompt.body, names, Placeholders())
    header: dict[str, Value] = {"name": skill_name(prompt), "description": prompt.description[:_MOST_DESCRIPTION]}
    extra = {key: value for agent in readers for key, value in prompt.extra.get(agent.id, {}).items()}
    for agent in readers:
        header |= agent.user_only_skills.header if agent.user_only_skills else {}
    return Rendered(Page(_with(header, extra), body), [*_lost(prompt, {}, extra), *lacking])


def skill_name(prompt: Prompt) -> str:
    return slug(prompt.name.replace("_", "-"))


def as_section(prompt: Prompt) -> str:
    """A rule for agents that have none."""
    if not prompt.paths:
        return prompt.body.strip("\n")
    files = ", ".join(f"`{each}`" for each in prompt.paths)
    return f"## Only for files that match {files}\n\n{prompt.body.strip()}\n\n(End of the rule for {files}.)"


def read_back(kind: PromptKind, name: str, page: Page, agent: Agent, form: PromptFiles) -> Prompt:
    """What only this agent can say becomes its `extra`, so that it is given the same header again."""
    header = {key: page.header[own] for key, own in form.keys.items() if page.header.get(own) is not None}
    body = page.body
    if kind == "subagents":
        header |= tool_limits.in_reference_form(page.header, form.limit, agent.tools)
    elif kind == "commands":
        body = placeholders.in_reference_form(body, form.placeholders)
    elif form.scoping and (value := page.header.get(form.scoping.key)):
        is_always = form.scoping.always and all(page.header.get(k) == v for k, v in form.scoping.always.items())
        header |= {} if is_always else {"paths": value if is_list(value) else _between_commas(value)}
    return matching(Prompt(kind, name, header, body), page, agent, form)


def matching(prompt: Prompt, page: Page, agent: Agent, form: PromptFiles) -> Prompt:
    """With the `extra` that gives this agent the header of that page."""
    others = {name: keys for name, keys in prompt.extra.items() if name != agent.id}
    made = render(replace(prompt, extra=others), agent, form)
    own = {key: value for key, value in page.header.items() if not same(value, made.page.header.get(key))}
    own |= dict.fromkeys(key for key in made.page.header if key not in page.header)
    if made.wider and form.limit.key is None and made.page.body.strip() != page.body.strip():
        own.setdefault("tools", None)  # It had no limit before, nor the advice that stands for one.
    return replace(prompt, extra={**others, agent.id: own} if own else others)


def _with(header: Mapping[str, Value], extra: Mapping[str, Value]) -> dict[str, Value]:
    return {key: value for key, value in {**header, **extra}.items() if value is not None}


def _lost(prompt: Prompt, kept: Mapping[str, str], extra: Mapping[str, Value]) -> list[str]:
    keys = (key for key in _MEANINGFUL[prompt.kind] if key not in kept and key not in extra)
    return [f"`{key}`" for key in keys if prompt.header.get(key) not in _SAYS_NOTHING]


def _scoped(paths: list[str], scoping: Scoping) -> dict[str, Value]:
    if not paths:
        return dict(scoping.always)
    globs = paths if scoping.style == "list" else ",".join(each for path in paths for each in _without_braces(path))
    return {**scoping.scoped, scoping.key: globs}


def _without_braces(glob: str) -> list[str]:
    """A comma between braces would be taken for the end of the glob."""
    globs = [glob]
    while len(globs) < 256 and any(found := [re.search(r"\{([^{}]*,[^{}]*)\}", each) for each in globs]):
        globs = [
            each[: braces.start()] + choice + each[braces.end() :] if braces else each
            for each, braces in zip(globs, found, strict=True)
            for choice in (braces[1].split(",") if braces else [""])
        ]
    return globs


def _between_commas(value: Value) -> list[str]:
    parts = re.findall(r"(?:[^,{]|\{[^}]*\}?)+", value) if isinstance(value, str) else []
    return [each for part in parts if (each := part.strip().strip("\"'"))]
