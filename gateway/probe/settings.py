"""What one probe is asked to do."""

from dataclasses import dataclass, field

from ..core.service import Json


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The manifest's `probe` section, which has the defaults. Times are in seconds."""

    pass_score: int
    p95: float
    error_percent: int
    min_samples: int
    calls: int
    tools: int
    concurrency: int
    timeout: float
    time_limit: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    thresholds: Thresholds
    seed: int
    tools: list[str] = field(default_factory=list[str])
    """Those that the user named. With none, the probe picks."""
    arguments: Json | None = None
    allow_mutating: bool = False
    consents: bool = False
    """To calls that a policy asks about."""
    secrets: list[str] = field(default_factory=list[str], repr=False)
    """From the command line. A server may repeat them in an error."""


class CannotProbe(Exception):
    """The user asked for something that must not or cannot be done. No tool has been called."""

    def __init__(self, code: str, message: str, remedy: str) -> None:
        super().__init__(message)
        self.code, self.message, self.remedy = code, message, remedy
