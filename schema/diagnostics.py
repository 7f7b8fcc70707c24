"""Problems as values, so that one run can report all of them."""

import errno
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)


@dataclass(frozen=True)
class Diagnostic:
    """One problem. `code` is stable, for programs; no field may repeat a value that could be a secret."""

    severity: Literal["error", "warning"]
    code: str
    message: str
    remedy: str
    location: Location | None = None


def error(code: str, message: str, remedy: str, location: Location | None = None) -> Diagnostic:
    return Diagnostic("error", code, message, remedy, location)


def warning(code: str, message: str, remedy: str, location: Location | None = None) -> Diagnostic:
    return Diagnostic("warning", code, message, remedy, location)


class Refusal(Exception):
    """The work cannot go on, for these reasons."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("; ".join(diagnostic.message for diagnostic in diagnostics))
        self.diagnostics = diagnostics


class TextError(Exception):
    """A fault in a text whose file is known only to the caller. Line and column count from 1. It quotes no value."""

    def __init__(self, cause: str, remedy: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.line, self.column = cause, remedy, line, column

    def refusal(self, path: object, code: str = "bad-config") -> Refusal:
        return Refusal(error(code, self.cause, self.remedy, Location(str(path), self.line, self.column)))


def refuse_on_errors(diagnostics: Iterable[Diagnostic]) -> None:
    found = list(dict.fromkeys(diagnostics))
    if any(diagnostic.severity == "error" for diagnostic in found):
        raise Refusal(*found)


def out_of_memory() -> Diagnostic:
    return error("memory", "there is not enough memory", "Free some, or raise its limit, and try again.")


@contextmanager
def refusing_system_errors() -> Generator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except MemoryError:
        raise Refusal(out_of_memory()) from None
    except OSError as problem:
        place = Location(str(problem.filename)) if problem.filename else None
        remedy = system_remedy(problem)
        raise Refusal(error("system", problem.strerror or str(problem), remedy, place)) from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A remedy for a mistyped name: the nearest known one, or else all of them."""
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(name.lower(), choices, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Use one of: {', '.join(choices)}." if choices else "None is defined."


def system_remedy(problem: OSError) -> str:
    if problem.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Free some space on that disk, and try again."
    if problem.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return "Check its owner and permissions, close any program that holds it, and try again."
    return "Check that the path exists and that you can use it, and try again."
