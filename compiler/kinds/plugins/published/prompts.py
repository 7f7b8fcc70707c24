"""A plugin's subagents and commands, as texts in Claude Code's form."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from .....schema.diagnostics import Diagnostic, Location, Refusal, TextError
from .....schema.files import read_file, to_text
from .....schema.frozen import frozen
from .....schema.values import Value, is_map
from .....targets.agents import AGENTS
from .....targets.prompts.files import parse
from .....targets.prompts.placeholders import in_reference_form
from ..files import MAX_JSON_BYTES, Invalid, JsonFile, losing, require_inside
from ..layouts import Declaration


@frozen
class Prompt:
    name: str
    """From its path. A subagent's header may give another."""
    file: Path
    text: str


def find_prompts(declared: Declaration, plugin: str, warnings: list[Diagnostic]) -> tuple[list[Prompt], list[Prompt]]:
    """Its subagents, and its commands."""
    return (
        list(_prompts(declared, "agents", f"a subagent of plugin `{plugin}` is skipped", warnings)),
        list(_prompts(declared, "commands", f"a command of plugin `{plugin}` is skipped", warnings)),
    )


def _prompts(declared: Declaration, key: str, lost: str, warnings: list[Diagnostic]) -> Iterator[Prompt]:
    """Paths in the metadata replace the usual folder."""
    given = list(declared.values(key))
    places = [] if given or not os.path.isdir(declared.root / key) else [declared.root / key]
    for file, value in given:
        for name, spec in value.items() if is_map(value) else [(None, value)]:
            with losing(lost, "plugin-prompt-skipped", warnings):
                if name is None:
                    places.append(declared.path(file, key, spec))
                else:
                    yield _described(declared, file, key, name, spec)
    files = {path: name for place in places for name, path in _files(place, with_toml=key == "commands")}
    for path, name in files.items():
        with losing(lost, "plugin-prompt-skipped", warnings):
            text = _read(path, declared.bounds)
            yield Prompt(name, path, _from_toml(text, path) if path.suffix == ".toml" else text)


def _files(place: Path, *, with_toml: bool) -> Iterator[tuple[str, Path]]:
    if not place.is_dir():
        yield place.stem, place
    for folder, folders, names in os.walk(place):
        folders[:] = sorted(name for name in folders if name[0] not in "._")
        for path in (Path(folder, name) for name in sorted(names) if name[0] not in "._"):
            # A plugin for several agents has one command in both forms.
            is_only_form = with_toml and path.suffix == ".toml" and f"{path.stem}.md" not in names
            if is_only_form or (path.suffix == ".md" and path.name != "README.md"):
                yield "-".join((*path.parent.relative_to(place).parts, path.stem.removesuffix(".agent"))), path


def _read(path: Path, bounds: Path) -> str:
    require_inside(path, bounds)
    try:
        return to_text(read_file(path, MAX_JSON_BYTES) or b"")
    except Refusal as refusal:
        raise Invalid(refusal.diagnostics[0].message, refusal.diagnostics[0].remedy, Location(str(path))) from None
    except UnicodeDecodeError:
        raise Invalid(f"{path.name} is not valid UTF-8", "Save it as UTF-8.", Location(str(path))) from None


def _described(declared: Declaration, file: JsonFile, key: str, name: str, spec: Value) -> Prompt:
    """One that the metadata names, with its `source` or its `content`."""
    if is_map(spec) and isinstance(content := spec.get("content"), str):
        return Prompt(name, file.path, _with_header(spec.get("description"), content))
    path = declared.path(file, key, spec.get("source") if is_map(spec) else spec)
    return Prompt(name, path, _read(path, declared.bounds))


def _from_toml(text: str, path: Path) -> str:
    """In the form of the agent whose commands are TOML."""
    form = next(form for agent in AGENTS.values() if (form := agent.prompts.get("commands")) and form.body_key)
    try:
        page = parse(text, form)
    except TextError as problem:
        raise Invalid(f"{path.name}: {problem.cause}", problem.remedy, Location(str(path), problem.line)) from None
    return _with_header(page.header.get("description"), in_reference_form(page.body, form.placeholders))


def _with_header(description: Value, body: str) -> str:
    if not isinstance(description, str):
        return body
    return f"---\ndescription: {json.dumps(description, ensure_ascii=False)}\n---\n{body}"
