"""A server's `oauth` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from .fields import (
    Invalid,
    Name,
    OneOrMore,
    Section,
    SourceLine,
)
from .safety import whole_number


class OAuth(Section):
    """How agentform's runtime logs in to a remote server. Without it, `auth login` registers a client itself."""

    grant: Literal["authorization_code", "client_credentials"] | None = Field(
        None, description="authorization_code (the default) opens a browser; client_credentials needs no person."
    )
    client_id: SourceLine | None = Field(None, description="Of a client that is already registered.")
    client_secret: SourceLine | None = Field(None, description="Give it as ${NAME}.")
    scopes: OneOrMore[Name] | None = Field(None, description="To ask for. Default: those that the server suggests.")
    port: Annotated[int, BeforeValidator(whole_number(1, 65535))] | None = Field(
        None, description="The local port of the login's callback, where the client is registered with a fixed one."
    )

    @model_validator(mode="after")
    def _is_complete(self) -> "OAuth":
        if self.grant == "client_credentials" and not (self.client_id and self.client_secret):
            raise Invalid("needs `client_id` and `client_secret` for client_credentials", "Add both.")
        return self
