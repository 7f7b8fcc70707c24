"""A server's command line and environment, or its address, with its secrets filled in at the moment of the start."""

import asyncio
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..bundle import PROJECT_VARIABLE, TEMPLATE, Bundle, ServerSpec
from ..core.masking import MASK, Masker
from .child import Child, StderrTail

FALLBACK_PATH = "AGENTFORM_FALLBACK_PATH"

_MAX_VALUE_BYTES = 128 * 1024
_RANDOM_WORD = r"(?<![\w+-])(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{16,}"
_BASICS = re.compile(
    r"HOME|PATH|USER|LOGNAME|SHELL|TERM|LANG|LC_\w+|TZ|PWD|TMPDIR|TEMP|TMP|XDG_\w+|USERNAME|USERPROFILE|HOMEDRIVE"
    r"|HOMEPATH|APPDATA|LOCALAPPDATA|PROGRAMFILES|PROGRAMDATA|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT"
    rf"|{PROJECT_VARIABLE}",
    re.IGNORECASE,
)
"""No secrets, and needed by every program, whichever server references them."""


class StartFailure(Exception):
    """Why a server did not start, as a sentence that holds no secret."""


@dataclass(frozen=True, repr=False)
class Address:
    """How a remote server is reached."""

    url: str
    headers: dict[str, str]
    proxy: str | None
    ca_file: str | None
    oauth: dict[str, Any] | None
    bundle: Bundle
    """Its manifest has the login."""


@dataclass(frozen=True)
class ServerLaunch:
    command: list[str] = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    cwd: str | None = field(repr=False)
    secrets: list[str] = field(repr=False)
    address: Address | None = None
    fetched: dict[str, str] = field(default_factory=dict[str, str], repr=False)
    injected: list[str] = field(default_factory=list[str], repr=False)
    """Every value that was filled in: the secrets, and ordinary ones such as a region."""


async def prepare_launch(spec: ServerSpec, bundle: Bundle) -> ServerLaunch:
    references = spec.references
    # An agent with no folder open passes its own spelling on as text.
    if PROJECT_VARIABLE in repr([spec.templates, spec.env_from]) and not os.path.isdir(os.getenv(PROJECT_VARIABLE, "")):
        os.environ[PROJECT_VARIABLE] = os.getcwd()
    values = {name: os.environ.get(name, "") for name in references}
    # Some agents pass the reference itself on, where the variable is not set or not approved.
    values |= {name: "" for name, value in values.items() if value in (f"${{{name}}}", f"${{env:{name}}}")}
    # Checked before any command runs, since one may prompt for a passphrase.
    _require_variables(spec, values)
    fetched: dict[str, str] = {}
    for name in spec.env_from:
        fetched[name] = await _fetch(name, spec, bundle, fetched)
    values |= fetched

    def fill(template: str) -> str:
        return TEMPLATE.sub(lambda match: values[match[1]] or match[2] or "" if match[1] else "${", template)

    withheld = {_key(name) for name in bundle.private_variables if not _BASICS.fullmatch(name)}
    withheld -= set(map(_key, references))
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    environment |= {_key(name): value for name, value in fetched.items()}
    environment |= {_key(name): fill(value) for name, value in spec.env.items()}
    given = {
        name: value for name, value in values.items() if value and (name in fetched or not _BASICS.fullmatch(name))
    }
    return ServerLaunch(
        [fill(part) for part in (spec.command, *spec.args)],
        _with_fallback_path(environment),
        fill(spec.cwd or "") or None,
        _secrets_among(given, spec),
        _address(spec, bundle, fill) if spec.url else None,
        fetched,
        sorted(set(given.values())),
    )


def _secrets_among(variables: dict[str, str], spec: ServerSpec) -> list[str]:
    if not variables:
        return []
    from ..guards.injected_secrets import possible_secrets

    return possible_secrets(spec, variables)


def _address(spec: ServerSpec, bundle: Bundle, fill: Callable[[str], str]) -> Address:
    ca_file = os.path.expanduser(fill(spec.ca_file or ""))
    client = {key: fill(text) for key in ("client_id", "client_secret") if (text := (spec.oauth or {}).get(key))}
    return Address(
        fill(spec.url or ""),
        {name: fill(value) for name, value in spec.headers.items()},
        fill(spec.proxy or "") or None,
        os.path.join(os.path.dirname(bundle.manifest), ca_file) if ca_file else None,
        None if spec.oauth is None else spec.oauth | client,
        bundle,
    )


def explain_spawn_error(problem: OSError | ValueError, program: str, cwd: str | None) -> str:
    """The exception's own text is left out, since it quotes arguments that were filled in."""
    if isinstance(problem, ValueError):
        return "an argument or variable holds a character that the system cannot pass on"
    if cwd and not os.path.isdir(cwd):
        return f"the folder {cwd} does not exist"
    if isinstance(problem, FileNotFoundError):
        return f"the command `{program}` was not found"
    return f"`{program}` could not be run ({problem.strerror})"


def _require_variables(spec: ServerSpec, values: dict[str, str]) -> None:
    required = {match[1] for text in spec.templates for match in TEMPLATE.finditer(text) if match[2] is None}
    if unset := sorted(name for name in values if name in required and not (values[name] or name in spec.allow_empty)):
        raise StartFailure(
            f"{', '.join(unset)} {'is' if len(unset) == 1 else 'are'} not set, or empty. Set it where the agent "
            "starts, get it with `env_from`, or list it in `allow_empty`."
        )


async def _fetch(name: str, spec: ServerSpec, bundle: Bundle, earlier: dict[str, str]) -> str:
    output, said = bytearray(), bytearray()
    try:
        folder = os.path.dirname(bundle.manifest) or None
        return await _output_of(spec.env_from[name], folder, spec.start_timeout, output, said)
    except StartFailure as problem:
        if name in spec.allow_empty:
            return ""
        names = {*bundle.private_variables, *spec.references, *re.findall(r"\$\{?(\w+)", str(spec.env_from[name]))}
        given = {each: os.environ.get(each, "") for each in names if not _BASICS.fullmatch(each)}
        quote = _quote(
            said, [*_secrets_among(given, spec), *_secrets_among(earlier, spec), output.decode(errors="replace")]
        )
        raise StartFailure(f"the `env_from` command for {name} {problem}. Try it in a terminal.{quote}") from None


def _quote(said: bytearray, secrets: list[str]) -> str:
    """The secret that the command was to give may be unknown, so whatever looks like one is masked too."""
    from ..guards.credentials import find_credentials

    text = Masker(secrets)(said.decode(errors="replace"))
    for start, stop, *_ in reversed(find_credentials(text, ())):
        text = text[:start] + MASK + text[stop:]
    tail = StderrTail(Masker(()))
    tail.feed(re.sub(_RANDOM_WORD, MASK, text).encode())
    return f" Its stderr ends:\n{end}" if (end := tail.telling_end()) else ""


async def _output_of(
    command: str | list[str], folder: str | None, seconds: float, output: bytearray, said: bytearray
) -> str:
    """What it prints is added to `output`, and the end of its stderr to `said`."""
    overflow: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def collect(data: bytes) -> None:
        if not overflow.done():
            output.extend(data)
            if len(output) > _MAX_VALUE_BYTES:
                overflow.set_result(None)

    def listen(data: bytes) -> None:
        said.extend(data)
        if len(said) > _MAX_VALUE_BYTES:  # By whole lines, so that no half of a secret is left.
            del said[: said.find(b"\n", len(said) - _MAX_VALUE_BYTES) + 1 or len(said)]

    child = Child(collect, listen)
    try:
        await child.start(command, _with_fallback_path(dict(os.environ)), folder, stdin=False)
    except (OSError, ValueError) as problem:
        program = "the shell" if isinstance(command, str) else command[0]
        raise StartFailure(f"did not start: {explain_spawn_error(problem, program, folder)}") from None
    try:
        await asyncio.wait([child.ended, overflow], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if overflow.done():
            raise StartFailure("printed more than a variable can hold")
        if child.running:
            raise StartFailure(f"did not finish within {seconds:g} s, the server's `start_timeout`")
    finally:
        await child.stop()
    if child.exit_code:
        raise StartFailure(f"failed with exit code {child.exit_code}")
    if overflow.done():
        raise StartFailure("printed more than a variable can hold")
    if not output.strip():
        raise StartFailure("printed nothing")
    try:
        return os.fsdecode(bytes(output)).rstrip("\r\n")
    except UnicodeDecodeError:  # Only on Windows, whose variables hold text and not bytes.
        raise StartFailure("printed text that is not UTF-8") from None


def _with_fallback_path(environment: dict[str, str]) -> dict[str, str]:
    if folder := environment.pop(FALLBACK_PATH, None):
        environment["PATH"] = (environment.get("PATH") or os.defpath) + os.pathsep + folder
    return environment


def _key(name: str) -> str:
    """A variable's name as `os.environ` spells it."""
    return name.upper() if os.name == "nt" else name
