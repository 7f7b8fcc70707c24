"""Reading a file of instructions."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....schema.diagnostics import Location, Refusal, error
from ....schema.files import read_file, refuse_conflict_markers, text_before, to_text
from ....schema.frozen import frozen
from ....schema.manifest.model import Manifest
from ....targets.formats.markdown import MARKER_LINE, MarkdownSyntax
from ....targets.formats.syntax import FormatError, position
from ....targets.spec.agent import Agent
from ...engine.claims import Keys
from ..filling import Filler
from ..kind import Context
from .imports import SIZE_LIMIT


@frozen
class Part:
    """One source of the manifest, or one section from another kind."""

    name: str
    text: str
    agents: frozenset[str]
    named_at: Location
    source: Path | None = None


def named_sources(manifest: Manifest) -> list[tuple[Keys, str, list[str] | None]]:
    """Each source's place in the manifest, its path, and its agents."""
    if isinstance(given := manifest.instructions, str):
        return [(("instructions",), given, None)]
    return [(("instructions", index, "path"), each.path, each.agents) for index, each in enumerate(given or ())]


def sources_for(context: Context, agent: Agent) -> Iterator[tuple[str, str]]:
    """The name and text of each file that the manifest gives this agent. The plan has found them readable."""
    source = context.source
    filler, block = Filler.here(source, context.machine, context.profile), source.manifest.name or "instructions"
    for keys, given, agents in named_sources(source.manifest):
        if agent.id in (agents or [agent.id]) and (path := filler.local_path(given, keys)):
            yield given.removeprefix("./"), read_markdown(path, source.locate(*keys), block)[0]


def read_markdown(path: Path, named_at: Location, without_block: str | None = None) -> tuple[str, str]:
    """Its text with LF line ends, and the digest of its bytes."""
    if (data := read_file(path, SIZE_LIMIT)) is None:
        raise Refusal(error("no-instructions", f"there is no file {path}", "Create it, or correct the path.", named_at))
    return checked(path, decoded(path, data), without_block), hashlib.sha256(data).hexdigest()


def checked(path: Path, text: str, without_block: str | None = None) -> str:
    """`without_block` is for a file that an agent reads too: our block in it is no part of its text."""
    if without_block is not None:
        with suppress(FormatError):
            text = MarkdownSyntax(text).outside(without_block)
    refuse_conflict_markers(text, path)
    if marker := MARKER_LINE.search(text):
        message = "the source of the instructions holds a marker of agentform's, and blocks cannot nest"
        remedy = "Delete the marker, or indent it by four spaces if it is an example."
        raise Refusal(error("bad-instructions", message, remedy, Location(str(path), *position(text, marker.start()))))
    return text


def decoded(path: Path, data: bytes) -> str:
    try:
        text = to_text(data)
        if "\0" not in text:
            return re.sub(r"\r+\n?", "\n", text)
        before = text.partition("\0")[0]
    except UnicodeDecodeError as problem:
        before = text_before(problem)
    location = Location(str(path), *position(before, len(before)))
    raise Refusal(error("bad-encoding", "this is neither UTF-8 nor UTF-16 text", "Save the file as UTF-8.", location))
