"""A server's `oauth` section."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from .fields import (
    SWITCH_WORDS,
    Invalid,
    Name,
    OneOrMore,
    Section,
    SourceLine,
    Switch,
)
from .safety import whole_number


def _callback_url(text: str) -> str:
    match = re.fullmatch(r"http://(?:localhost|127\.0\.0\.1|\[::1\]):([0-9]{1,5})(?:/[^\s{}?#]*)?", text)
    if not match or int(match[1]) >= 2**16:
        remedy = "Write it like http://localhost:3118/callback, with a port and no query or variable."
        raise Invalid("is not an http URL on this machine", remedy)
    return text


def _issuer(text: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(?:/[^\s{}?#\\]*)?", text.replace("{tenantid}", "0"), re.ASCII):
        remedy = "Write it like https://id.example.com/{tenantid}/v2.0, with no query or variable."
        raise Invalid("is not an issuer's URL", remedy)
    return text


def _resource(value: object) -> bool | str:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.lower() in SWITCH_WORDS:
        return SWITCH_WORDS[value.lower()]
    if not isinstance(value, str) or not re.fullmatch(
        r"[a-z][a-z0-9+.-]*:(?!.*/\.\.?(?:/|$))[\w.~:/?&=+-]+", value, re.A
    ):
        raise Invalid("is neither false nor a URI", "Write false, or a URI such as api://reports, with no variable.")
    return str(value)


class OAuth(Section):
    """How agentform logs in to a remote server. Without it, `auth login` registers a client itself."""

    grant: Literal["authorization_code", "device_code", "client_credentials"] | None = Field(
        None,
        description="authorization_code (the default) opens a browser; device_code shows a code to enter on another "
        "machine; client_credentials needs no person.",
    )
    client_id: SourceLine | None = Field(None, description="Of a client that is already registered.")
    client_secret: SourceLine | None = Field(None, description="Give it as ${NAME}.")
    scopes: OneOrMore[Name] | None = Field(None, description="To ask for. Default: those that the server suggests.")
    port: Annotated[int, BeforeValidator(whole_number(1, 65535))] | None = Field(
        None, description="The local port of the login's callback, where the client is registered with a fixed one."
    )
    callback_url: Annotated[Name, AfterValidator(_callback_url)] | None = Field(
        None, description="The redirect URI that the client is registered with, as in http://localhost:3118/callback."
    )
    assume_pkce: Switch | None = Field(None, description="Use PKCE though the provider's metadata does not list it.")
    resource: Annotated[bool | str, PlainValidator(_resource, json_schema_input_type=bool | str)] | None = Field(
        None, description="false leaves the `resource` parameter out; a URI is sent in place of the server's own."
    )
    issuer: Annotated[Name, AfterValidator(_issuer)] | None = Field(
        None, description="The authorization server, as its metadata names it. {tenantid} stands for any tenant."
    )

    @model_validator(mode="after")
    def _is_complete(self) -> "OAuth":
        if self.grant == "client_credentials" and not (self.client_id and self.client_secret):
            raise Invalid("needs `client_id` and `client_secret` for client_credentials", "Add both.")
        if self.callback_url and self.port:
            raise Invalid("has both `callback_url` and `port`", "Remove `port`: the URL holds it.")
        return self
