"""Read a manifest file, and report everything that is wrong with it at once."""

import errno
import hashlib
import os
import re
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from ..diagnostics import Diagnostic, Location, Refusal, error
from ..files import text_before, to_text
from ..manifest.checks import check_manifest
from ..manifest.model import VERSION, Manifest
from ..manifest.problems import Problem, from_validation
from ..values import Value, is_map
from .layers import Layer, Origin, check_merged, included_layers, merge, rebase_paths, without_refused_keys
from .written import Written
from .yaml_errors import YamlError, line_and_column
from .yaml_nodes import compose, compose_quickly

MAX_MANIFEST_BYTES = 4 * 1024 * 1024

_START = f"Start with `version: {VERSION}` and, on the next line, `agents: [claude-code]`."


@dataclass(frozen=True)
class ManifestSource:
    path: Path
    digest: str
    """SHA-256 in hex: of the file's bytes, or with includes or a local file, of all their digests."""
    manifest: Manifest
    """If `diagnostics` holds errors, only the valid remainder: good for finding more errors, never for applying."""
    diagnostics: tuple[Diagnostic, ...]
    layers: tuple[Layer, ...] = field(repr=False, compare=False)
    """Its files in the order of merging: the included ones, the manifest, the local file."""
    origin: Origin = field(repr=False, compare=False)
    shared: "ManifestSource | None" = field(default=None, repr=False, compare=False)
    """If there is a local file, the manifest as other machines see it."""

    def locate(self, *keys: str | int) -> Location:
        """Where `locate("servers", "db", "args", 0)` stands in its file, or else the nearest place above it."""
        return self.origin.locate(keys)


def local_path(manifest: Path) -> Path:
    return manifest.with_name(f"{manifest.stem}.local{manifest.suffix}")


def load_manifest(path: Path, *, content: bytes | None = None, local: bool = True) -> ManifestSource:
    """Raises `Refusal` only if no part of a file can be used. `content` stands in for the manifest's own file."""
    own = _layer("manifest", path, content)
    has_local = local and os.path.lexists(local_path(path))
    if "include" not in own.data and not has_local:
        return _checked([own], own.data, Origin(own), [])
    layers = [*included_layers(own, lambda each: _layer("included", each)), own]
    if not has_local:
        return _merged(layers, own)
    source = _merged([*layers, _layer("local", local_path(path))], own)
    return replace(source, shared=_merged(layers, own))


def _layer(role: Literal["included", "manifest", "local"], path: Path, content: bytes | None = None) -> Layer:
    content = read_manifest_bytes(path) if content is None else content
    written, data = _parse(path, _decode(path, content), may_be_empty=role != "manifest")
    return Layer(role, path, hashlib.sha256(content).hexdigest(), written, data)


def _merged(layers: list[Layer], own: Layer) -> ManifestSource:
    in_project = own.data.get("scope") == "project"
    checked = [without_refused_keys(each, in_project=in_project) for each in layers]
    layers = [layer for layer, _ in checked]
    data, origin = merge(layers)
    rebase_paths(data, origin)
    return _checked(layers, data, origin, [each for _, refused in checked for each in refused])


def _checked(layers: list[Layer], data: dict[str, Value], origin: Origin, found: list[Diagnostic]) -> ManifestSource:
    manifest, problems = _validate(data)
    misspelt = {(*problem.keys[:-1], problem.meant) for problem in problems if problem.meant}
    if len(layers) == 1:
        problems += check_manifest(data, misspelt)
    else:
        problems += check_merged(data, misspelt, layers, origin)
    news = [problem for problem in problems if problem.code != "missing-key" or problem.keys not in misspelt]
    found += [_diagnostic(each, origin.locate(each.keys, on_key=each.on_key)) for each in news]
    for layer in layers:
        problems += layer.written.problems
        found += [_diagnostic(each, layer.locate(each.keys, on_key=each.on_key)) for each in layer.written.problems]
    if errors := [problem for problem in problems if problem.severity == "error"]:
        from .remainder import keep_valid

        keep_valid(data, errors)
        manifest, _ = _validate(data)
    diagnostics = _in_order(layers, found)
    if manifest is None:
        raise Refusal(*diagnostics)
    digests = "".join(layer.digest for layer in layers)
    digest = digests if len(layers) == 1 else hashlib.sha256(digests.encode()).hexdigest()
    return ManifestSource(origin.layer.path, digest, manifest, diagnostics, tuple(layers), origin)


def read_manifest_bytes(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        with path.open("rb") as file:
            content = file.read(MAX_MANIFEST_BYTES + 1)
    except OSError as problem:
        message = f"cannot read the manifest: {problem.strerror or 'unknown error'}"
        remedy = "Check the path and its permissions; `agentform init` starts a new manifest."
        raise Refusal(error("unreadable-manifest", message, remedy, Location(str(path)))) from None
    if len(content) > MAX_MANIFEST_BYTES:
        message = f"the manifest is larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB"
        raise Refusal(error("manifest-too-large", message, "Check that this is the right file.", Location(str(path))))
    return content


def _decode(path: Path, content: bytes) -> str:
    try:
        return to_text(content)
    except UnicodeDecodeError as problem:
        before, encoding, remedy = text_before(problem), problem.encoding.upper(), "Save the file as UTF-8."
        location = Location(str(path), *line_and_column(before, len(before)))
        message = f"the text here is not valid {encoding}: the file is damaged, or in an encoding such as Windows-1252"
        raise Refusal(error("bad-encoding", message, remedy, location)) from None


def _parse(path: Path, text: str, *, may_be_empty: bool) -> tuple[Written, dict[str, Value]]:
    try:
        root = compose_quickly(text)
    except YamlError as problem:
        raise problem.refusal(path, "bad-yaml") from None
    if root is None and may_be_empty:
        root = compose("{}")
    if root is None:
        raise Refusal(error("empty-manifest", "the manifest is empty", _START, Location(str(path), 1, 1)))
    written = Written(root)
    if not is_map(data := written.data):
        location = Location(str(path), *written.position(()))
        raise Refusal(error("wrong-type", "the manifest must be a map of `key: value` lines", _START, location))
    version = str(data.get("version"))
    # A newer format may mean anything by its keys, so other errors would only mislead.
    if re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,4})?", version) and float(version) > VERSION:
        message = f"the manifest has format version {version}, and this agentform reads version {VERSION}"
        location = Location(str(path), *written.position(("version",)))
        raise Refusal(error("newer-manifest", message, f"Upgrade agentform, or write `version: {VERSION}`.", location))
    return written, data


def _validate(data: dict[str, Value]) -> tuple[Manifest | None, list[Problem]]:
    try:
        return Manifest.model_validate(data), []
    except ValidationError as failure:
        return None, list(from_validation(failure))


def _diagnostic(problem: Problem, location: Location) -> Diagnostic:
    return Diagnostic(problem.severity, problem.code, problem.message, problem.remedy, location)


def _in_order(layers: list[Layer], diagnostics: list[Diagnostic]) -> tuple[Diagnostic, ...]:
    """In the files' order. A fault in an anchored value is reported once, however many aliases repeat it."""
    files = [str(layer.path) for layer in layers]
    found: dict[tuple[int, int, int, str, str], Diagnostic] = {}
    for each in diagnostics:
        at = each.location or Location(files[0])
        found.setdefault((files.index(at.file), at.line or 0, at.column or 0, each.code, each.remedy), each)
    return tuple(found[place] for place in sorted(found))
