"""A client of the MCP Registry's API. Everything in a reply is a stranger's text."""

import json
import time
from typing import Any, Self
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from ...compiler.sources.remote import public_url
from ...schema.diagnostics import Refusal, error
from ...schema.values import is_map

OFFICIAL = "https://registry.modelcontextprotocol.io"
PATIENCE_SECONDS = 20
_MOST_BYTES = 16 * 1024 * 1024
_MOST_PAGES = 20
_TRIES = 3
_STATUS = "io.modelcontextprotocol.registry/official"


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if is_map(data) else data


class Input(_Reply):
    """An argument, a variable or a header."""

    type: str = ""
    name: str = ""
    description: str = ""
    value: str | None = None
    value_hint: str = ""
    default: str | None = None
    choices: tuple[str, ...] = ()
    format: str = "string"
    is_required: bool = False
    is_secret: bool = False
    variables: "dict[str, Input]" = {}


class Transport(_Reply):
    type: str
    url: str = ""
    headers: tuple[Input, ...] = ()
    variables: dict[str, Input] = {}


class Package(_Reply):
    registry_type: str
    identifier: str
    transport: Transport
    version: str = ""
    registry_base_url: str = ""
    runtime_arguments: tuple[Input, ...] = ()
    package_arguments: tuple[Input, ...] = ()
    environment_variables: tuple[Input, ...] = ()


class Published(_Reply):
    name: str
    version: str
    description: str = ""
    packages: tuple[Package, ...] = ()
    remotes: tuple[Transport, ...] = ()


class Entry(_Reply):
    server: Published
    meta: dict[str, Any] = Field({}, alias="_meta")

    @property
    def status(self) -> str:
        return str(facts.get("status") or "active") if is_map(facts := self.meta.get(_STATUS)) else "active"


class _Paging(_Reply):
    next_cursor: str = ""


class _Page(_Reply):
    servers: list[Any] | None = None
    metadata: _Paging = _Paging()


class Registry:
    def __init__(self, base: str | None) -> None:
        self._base = (base or OFFICIAL).rstrip("/")
        self.shown = public_url(self._base)
        try:
            self._client = httpx2.Client(timeout=PATIENCE_SECONDS, follow_redirects=True)
        except (OSError, ValueError) as problem:
            raise self._refusal(f"cannot be asked: {problem}", "Check HTTPS_PROXY and SSL_CERT_FILE.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def entry(self, name: str, version: str = "latest") -> Entry:
        reply = self._get(f"servers/{quote(name, safe='')}/versions/{quote(version, safe='')}", {})
        if reply is None:
            which = "" if version == "latest" else f"version {version} of "
            raise self._refusal(f"has no {which}`{name}`", "`agentform server search WORDS` shows the full names.")
        try:
            return Entry.model_validate(reply)
        except ValidationError:
            raise self._junk() from None

    def search(self, words: list[str]) -> tuple[list[Entry], list[str]]:
        """The best first, and what kept the list from being whole. The registry itself matches only names."""
        words = [word.casefold() for word in words]
        found: dict[str, Entry] = {}
        gaps = [gap for word in dict.fromkeys(words) for gap in self._gather(word, found)]

        def rank(entry: Entry) -> tuple[int, bool, bool, str]:
            name, text = entry.server.name.casefold(), entry.server.description.casefold()
            short = name.rpartition("/")[2]
            score = sum(2 * (word in short) + (word in name or word in text) * 3 for word in words)
            return -score, entry.status != "active", short not in words, name

        return sorted((each for each in found.values() if each.status != "deleted"), key=rank), gaps

    def _gather(self, word: str, found: dict[str, Entry]) -> list[str]:
        query, unreadable = {"search": word, "version": "latest", "limit": "100"}, 0
        for _ in range(_MOST_PAGES):
            try:
                page = _Page.model_validate(reply := self._get("servers", query))
            except ValidationError:
                raise self._junk() from None
            if not is_map(reply) or "servers" not in reply:
                raise self._junk()
            for row in page.servers or ():
                try:
                    entry = Entry.model_validate(row)
                    found[entry.server.name] = entry
                except ValidationError:
                    unreadable += 1
            if page.metadata.next_cursor in ("", query.get("cursor")):
                return [f"entries that could not be read: {unreadable}"] * bool(unreadable)
            query["cursor"] = page.metadata.next_cursor
        return [f"only the first {_MOST_PAGES} pages of names with `{word}` were read"]

    def _get(self, path: str, query: dict[str, str]) -> object:
        """None for 404."""
        deadline, status = time.monotonic() + PATIENCE_SECONDS, 0
        for attempt in range(1, _TRIES + 1):
            try:
                with self._client.stream("GET", f"{self._base}/v0.1/{path}", params=query) as reply:
                    if (status := reply.status_code) == 200:
                        return self._read(reply, deadline)
            except httpx2.TimeoutException:
                raise self._slow() from None
            except (httpx2.HTTPError, httpx2.InvalidURL) as problem:
                raise self._refusal(f"cannot be reached: {problem}", "Check the network and `registry`.") from None
            if status == 404:
                return None
            asked = reply.headers.get("Retry-After", "")
            pause = int(asked[:6]) if asked.isdecimal() else attempt / 4
            if attempt == _TRIES or (status != 429 and status < 500) or time.monotonic() + pause > deadline:
                break
            time.sleep(pause)
        remedy = "Try again later." if status == 429 or status >= 500 else "Check `registry` in the manifest."
        raise self._refusal(f"answered with HTTP {status}", remedy)

    def _read(self, reply: httpx2.Response, deadline: float) -> object:
        data = bytearray()
        for piece in reply.iter_bytes():
            data += piece
            if time.monotonic() > deadline:
                raise self._slow()
            if len(data) > _MOST_BYTES:
                raise self._junk()
        try:
            return json.loads(data) or {}
        except (ValueError, RecursionError):
            raise self._junk() from None

    def _slow(self) -> Refusal:
        return self._refusal(f"did not answer within {PATIENCE_SECONDS} s", "Try again later.")

    def _junk(self) -> Refusal:
        return self._refusal("sent something other than the MCP Registry's API", "Check `registry` in the manifest.")

    def _refusal(self, what: str, remedy: str) -> Refusal:
        return Refusal(error("registry", f"the registry at {self.shown} {what}", remedy))
