"""What a probe saw, before any of it is judged."""

from dataclasses import dataclass, field

from ..core.masking import Masker
from ..core.service import Json
from .faults import Recovery
from .schemas import InputSchema
from .subject import Attempt
from .values import Case


@dataclass
class PickedTool:
    """A tool that was picked."""

    name: str
    schema: InputSchema
    only_reads: bool
    arguments: Json = field(default_factory=Json)
    works: bool = False
    """Whether it has taken these arguments."""
    set_aside: str | None = None
    """Why it is not timed: it refused what we made up, which is no fault of its own."""


@dataclass(frozen=True)
class Level:
    """Calls with so many in flight at once."""

    width: int
    seconds: float
    outcomes: list[Attempt]


@dataclass
class Observations:
    about: Json = field(default_factory=Json)
    start_problem: str | None = None
    targets: list[PickedTool] = field(default_factory=list[PickedTool])
    left_alone: dict[str, str] = field(default_factory=dict[str, str])
    trials: list[Attempt] = field(default_factory=list[Attempt])
    timed: list[Attempt] = field(default_factory=list[Attempt])
    cases: list[tuple[PickedTool, Case, Attempt]] = field(default_factory=list[tuple[PickedTool, Case, Attempt]])
    levels: list[Level] = field(default_factory=list[Level])
    recoveries: list[Recovery] = field(default_factory=list[Recovery])
    finished: set[str] = field(default_factory=set[str])
    """The stages that ran to their end."""
    cut_short: str | None = None
    calls_made: int = 0
    mask: Masker = field(default_factory=lambda: Masker(()))
    """For arguments: a schema's default may be a secret that the server was given."""

    @property
    def under_load(self) -> list[Attempt]:
        return [each for level in self.levels for each in level.outcomes]

    @property
    def undisturbed(self) -> list[Attempt]:
        """Every call that no injected fault came before."""
        return [*self.trials, *self.timed, *(outcome for _, _, outcome in self.cases), *self.under_load]
