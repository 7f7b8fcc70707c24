"""The manifest's `budget` section."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from .fields import Section
from .safety import whole_number

Tokens = Annotated[int, BeforeValidator(whole_number(1, 10_000_000))]


class Budget(Section):
    """The most context that tool definitions may take. `check` fails above it."""

    tokens: Tokens | None = Field(None, description="For each agent, estimated from the tools that the lock pins.")
