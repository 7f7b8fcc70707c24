"""Finding the files that a manifest includes, and making their paths start at their own folders."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from ..diagnostics import Refusal, error
from ..manifest.checks import leaves
from ..manifest.fields import IsPath, as_list, is_null
from ..manifest.model import Manifest
from ..manifest.problems import Keys
from ..values import Value, is_list, is_map
from .layers import Layer, Origin

MAX_INCLUDED_FILES = 64
MAX_INCLUDE_DEPTH = 10

_NOT_RELATIVE = re.compile(r"[/\\]|~(?:[/\\]|$)|\$\{|[A-Za-z]:")
_OWN_FOLDER = re.compile(r"\$\$\{|(\$\{path\.manifest\})")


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
