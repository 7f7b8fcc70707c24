"""What an agent cannot express. No message here holds a value, which may be a secret."""

from ...schema.frozen import frozen

Field = tuple[str | int, ...]
"""A path inside a server of the manifest; empty for its name."""

LEAVE_OUT = "leave this agent out of the server's `agents`"


@frozen
class Problem:
    field: Field
    reason: str
    """Completes "AGENT cannot express FIELD of server NAME: ..."."""
    remedy: str
    in_server: bool = True
    """False where `field` starts at the top of the manifest, as a policy's does."""

    @property
    def subject(self) -> str:
        return f"`{'.'.join(map(str, self.field))}`" if self.field else "the name"


class Inexpressible(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("; ".join(problem.reason for problem in problems))
        self.problems = problems
