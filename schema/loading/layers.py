"""The files that make up a manifest: finding them, what each may say, and merging them."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from ..diagnostics import Diagnostic, Location, Refusal, error
from ..manifest.checks import check_manifest, leaves
from ..manifest.fields import VAR_NAME, IsPath, as_list, is_null
from ..manifest.model import PROMPT_KINDS, Manifest
from ..manifest.problems import Keys, Problem, subject
from ..values import Value, is_list, is_map, lookup, mapped
from .written import Written

_SOURCES = (("skills", "sources"), ("plugins",), *((kind,) for kind in PROMPT_KINDS))
_APPENDED = (("policies",), *_SOURCES)
_ONLY_WITH = {
    "command": ("command", "args", "env", "env_from", "cwd", "transport"),
    "url": ("url", "headers", "transport"),
}
MAX_INCLUDED_FILES = 64
MAX_INCLUDE_DEPTH = 10

_NOT_RELATIVE = re.compile(r"[/\\]|~(?:[/\\]|$)|\$\{|[A-Za-z]:")
_OWN_FOLDER = re.compile(r"\$\$\{|(\$\{path\.manifest\})")
_LOCAL_SKILL_KEYS = ("mode", "archive")


@dataclass(frozen=True, eq=False)
class Layer:
    """One file of a manifest."""

    role: Literal["included", "manifest", "local"]
    path: Path
    digest: str
    written: Written
    data: dict[str, Value]

    def locate(self, keys: Keys, *, on_key: bool = False) -> Location:
        return Location(str(self.path), *self.written.position(keys, on_key=on_key))


@dataclass
class Origin:
    """Where a value was written. `parts` holds those of its members that were written elsewhere."""

    layer: Layer
    keys: Keys = ()
    parts: dict[str | int, "Origin"] = field(default_factory=dict[str | int, "Origin"])

    def part(self, key: str | int) -> "Origin":
        return self.parts.get(key) or Origin(self.layer, (*self.keys, key))

    def find(self, keys: Keys) -> "Origin":
        origin = self
        for key in keys:
            origin = origin.part(key)
        return origin

    def locate(self, keys: Keys, *, on_key: bool = False) -> Location:
        found = self.find(keys)
        return found.layer.locate(found.keys, on_key=on_key)


def merge(layers: Sequence[Layer]) -> tuple[dict[str, Value], Origin]:
    """The result shares no list or map with the layers, so it may be changed."""
    data: dict[str, Value] = {}
    origin = Origin(next(layer for layer in layers if layer.role == "manifest"))
    for layer in layers:
        given = {key: mapped(value, lambda item: item) for key, value in layer.data.items() if key != "include"}
        if layer.role != "manifest":
            given.pop("version", None)
        if agents := agents_by_id(given.get("agents")):
            # The last list says which agents there are; those that stay keep their options.
            earlier = data.get("agents")
            kept = {name: each for name, each in earlier.items() if name in agents} if is_map(earlier) else {}
            given["agents"], data["agents"] = agents, kept
            origin.parts["agents"] = Origin(layer, ("agents",), {n: origin.find(("agents", n)) for n in kept})
        _merge_map(data, origin, given, Origin(layer))
    return data, origin


def agents_by_id(written: Value) -> dict[str, Value]:
    if is_list(written) and all(isinstance(name, str) for name in written):
        return dict.fromkeys(written)
    return written if is_map(written) else {}


def _merge_map(data: dict[str, Value], origin: Origin, given: dict[str, Value], source: Origin) -> None:
    if len(source.keys) == 2 and source.keys[0] == "servers":
        _drop_other_launch(data, given)
    for key, value in given.items():
        earlier, there = data.get(key), source.part(key)
        appends = there.keys in _APPENDED
        if key in data and is_null(value) and (appends or is_map(earlier)):
            continue
        if is_map(earlier) and is_map(value):
            _merge_map(earlier, origin.parts.setdefault(key, origin.part(key)), value, there)
        elif appends and not is_null(earlier) and is_list(old := as_list(earlier)) and is_list(new := as_list(value)):
            listed = origin.parts.setdefault(key, origin.part(key))
            listed.parts |= {len(old) + index: there.part(index) for index in range(len(new))}
            data[key] = [*old, *new]
        elif not _is_malformed_section(earlier, value, there.keys):
            data[key], origin.parts[key] = value, there


def _is_malformed_section(earlier: Value, later: Value, keys: Keys) -> bool:
    """Such a value stays, to be reported: replacing it would drop its servers or rules in silence."""
    if is_null(earlier):
        return False
    return not is_list(as_list(earlier)) if keys in _APPENDED else len(keys) == 1 and is_map(later)


def _drop_other_launch(server: dict[str, Value], given: dict[str, Value]) -> None:
    """A `url` takes the place of an earlier `command` and all that belongs to it, and the other way round."""
    for new, old in (("url", "command"), ("command", "url")):
        if not is_null(given.get(new)) and old in server:
            for key in _ONLY_WITH[old]:
                server.pop(key, None)


def included_layers(manifest: Layer, read: Callable[[Path], Layer]) -> list[Layer]:
    """Each file after those that it includes. One that is reached twice counts once, at its first place."""
    found: dict[str, Layer] = {}

    def visit(layer: Layer, chain: list[str]) -> None:
        for keys, path in _named_files(layer):
            if (real := os.path.realpath(path)) in chain:
                circle = " -> ".join(os.path.basename(each) for each in (*chain[chain.index(real) :], real))
                message = f"files include each other in a circle: {circle}"
                raise Refusal(error("include-cycle", message, "Remove one of these includes.", layer.locate(keys)))
            if real in found:
                continue
            if len(chain) > MAX_INCLUDE_DEPTH or len(found) + len(chain) > MAX_INCLUDED_FILES:
                message = f"includes are limited to {MAX_INCLUDED_FILES} files, nested {MAX_INCLUDE_DEPTH} deep"
                raise Refusal(error("too-many-includes", message, "Join some of the files.", layer.locate(keys)))
            included = read(path)
            visit(included, [*chain, real])
            found[real] = included

    visit(manifest, [os.path.realpath(manifest.path)])
    return list(found.values())


def _named_files(layer: Layer) -> Iterator[tuple[Keys, Path]]:
    written = layer.data.get("include")
    names: Value = [] if is_null(written) else as_list(written)
    for index, name in enumerate(names if is_list(names) else [names]):
        keys = ("include", index)
        if not isinstance(name, str) or not name or _NOT_RELATIVE.match(name) or "${" in name or "://" in name:
            message = "`include` takes the relative path of a file, or a list of them, with no references"
            remedy = "Write it like ./team/agentform.yaml. Bring a file from elsewhere in as a git submodule or a link."
            raise Refusal(error("bad-include", message, remedy, layer.locate(keys)))
        path = Path(os.path.normpath(layer.path.parent / name.replace("\\", "/")))
        if not os.path.isfile(path):
            remedy = "The path starts at this file's folder. For a submodule, run `git submodule update --init`."
            raise Refusal(error("no-include", "there is no file to include here", remedy, layer.locate(keys)))
        if path.name.endswith((".local.yaml", ".local.yml")):
            remedy = "Remove it: the one beside the manifest is always read."
            raise Refusal(error("bad-include", "a local file cannot be included", remedy, layer.locate(keys)))
        yield keys, path


def rebase_paths(data: dict[str, Value], origin: Origin) -> None:
    """Rewrite, in place, what included files say about paths, as the manifest itself would have to say it."""
    top = origin.layer.path.parent
    for keys, text in list(leaves(data)):
        folder = origin.find(keys).layer.path.parent
        if folder == top or not isinstance(text, str) or is_null(text):
            continue
        parent: Value = data
        for key in keys[:-1]:
            parent = parent[key]
        offset = Path(os.path.relpath(folder, top)).as_posix()
        if _is_path(keys, text, parent) and not _NOT_RELATIVE.match(text):
            parent[keys[-1]] = _below(offset, _with_own_folder(text, offset))
        elif "${path.manifest}" in text:
            parent[keys[-1]] = _with_own_folder(text, offset)


def _with_own_folder(text: str, offset: str) -> str:
    return _OWN_FOLDER.sub(lambda found: f"{found[1]}/{offset}" if found[1] else found[0], text)


def _below(offset: str, relative: str) -> str:
    joined = f"{offset}/{relative}" if "${" in relative else posixpath.normpath(f"{offset}/{relative}")
    return joined if joined == "." or joined.startswith("../") else f"./{joined}"


def _is_path(keys: Keys, text: str, parent: Value) -> bool:
    return any(mark.when(text, parent if is_map(parent) else {}) for mark in _marks(Manifest, keys))


def _marks(annotation: Any, keys: Keys) -> Iterator[IsPath]:
    """Those on the type that `keys` lead to. Lone text stands for a list of one, and for a section's `path`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from (each for each in arguments if isinstance(each, IsPath) and not keys)
        yield from _marks(arguments[0], keys)
    elif origin in (list, dict):
        yield from _marks(arguments[-1], keys[1:])
    elif origin is not None:
        for each in arguments:
            yield from _marks(each, keys)
    elif field := getattr(annotation, "model_fields", {}).get(keys[0] if keys else "path"):
        yield from _marks(field.rebuild_annotation(), keys[1:])


def without_refused_keys(layer: Layer, *, in_project: bool) -> tuple[Layer, list[Diagnostic]]:
    if layer.role == "manifest":
        return layer, []
    refused: dict[Keys, str] = dict.fromkeys((("name",), ("scope",)), "only the manifest itself says that")
    data = dict(layer.data)
    if layer.role == "local":
        reason = "it would make the lock, or a project's skills, differ between machines"
        refused |= {("include",): "only shared files include others", ("plugins",): reason}
        refused |= {(kind,): "it would make the lock differ between machines" for kind in PROMPT_KINDS}
        if is_map(skills := data.get("skills")) and not in_project:
            refused |= {("skills", key): reason for key in skills if key not in _LOCAL_SKILL_KEYS}
            data["skills"] = dict(skills)
        else:
            refused[("skills",)] = reason
    found: list[Diagnostic] = []
    for keys, reason in refused.items():
        if not is_null((data["skills"] if len(keys) == 2 else data).pop(str(keys[-1]), None)):
            message = f"{subject(keys)} cannot be set in {'the local' if layer.role == 'local' else 'an included'} file"
            at = layer.locate(keys, on_key=True)
            found.append(error("misplaced-key", f"{message}: {reason}", "Move it to the manifest.", at))
    return replace(layer, data=data), found


def check_merged(
    data: dict[str, Value], misspelt: set[Keys], layers: Sequence[Layer], origin: Origin
) -> Iterator[Problem]:
    """A shared file may name agents that a later file leaves out."""
    listed = {name: None for layer in layers for name in agents_by_id(layer.data.get("agents"))}
    for problem in check_manifest({**data, "agents": listed}, misspelt):
        is_foreign = problem.code == "unlisted-agent" and origin.find(problem.keys).layer.role == "included"
        yield replace(problem, severity="warning") if is_foreign else problem
    if layers[-1].role == "local":
        yield from _local_vars_in_sources(data, layers[-1])


def _local_vars_in_sources(data: dict[str, Value], local: Layer) -> Iterator[Problem]:
    """A repository is pinned in the lock. So is what a folder holds, under the version gate or in a project."""
    varying = {name for name, _ in _vars(local.data)}
    uses = [(name, vars_used(text)) for name, text in _vars(data)]
    while more := {name for name, used in uses if used & varying} - varying:
        varying |= more
    has_gate = str(lookup(data, ("skills", "version_gate"))).lower() in ("true", "yes", "on")
    folders_count = has_gate or data.get("scope") == "project"
    for section in _SOURCES:
        for keys, text in leaves(lookup(data, section), section):
            if (folders_count or keys[-1] in ("git", "ref")) and (names := vars_used(text) & varying):
                message = f"{subject(keys)} uses the var `{min(names)}`, whose value comes from {local.path.name}"
                remedy = "All machines share one lock, so use no var here that the local file sets."
                yield Problem(keys, "not-portable", message, remedy)


def _vars(data: dict[str, Value]) -> list[tuple[str, Value]]:
    profiles = data.get("profiles")
    holders = [data, *(profiles.values() if is_map(profiles) else ())]
    return [item for each in holders if is_map(table := lookup(each, ("vars",))) for item in table.items()]


def vars_used(text: Value) -> set[str]:
    return set(re.findall(rf"(?<!\$)\$\{{var\.({VAR_NAME})\}}", text)) if isinstance(text, str) else set()
