"""The manifest's `probe` section."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from .fields import Duration, Section
from .safety import whole_number

Percent = Annotated[int, BeforeValidator(whole_number(0, 100))]
Calls = Annotated[int, BeforeValidator(whole_number(1, 1000))]
Few = Annotated[int, BeforeValidator(whole_number(1, 64))]


class Probe(Section):
    """What `agentform probe` asks of a server."""

    pass_score: Percent = Field(75, description="The lowest score that passes, from 0 to 100.")
    p95: Duration = Field(1.0, description="95% of calls must be answered within this.")
    error_percent: Percent = Field(5, description="The most calls that may fail, of a hundred.")
    min_samples: Calls = Field(20, description="With fewer calls than this, a check is inconclusive.")
    calls: Calls = Field(40, description="How many calls are timed, one after another.")
    tools: Few = Field(10, description="The most tools to pick from one server.")
    concurrency: Few = Field(8, description="The most calls in flight at once.")
    timeout: Duration = Field(10.0, description="For one call.")
    time_limit: Duration = Field(120.0, description="For one server. No call begins after it.")
