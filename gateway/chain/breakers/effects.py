"""Whether a call only reads. Most tools declare nothing, so their name and a shell's command line count too.

In doubt a call may write: that costs a refusal with a way on, where the opposite mistake repeats a payment.
"""

import re

from ...core.service import Json, is_object, object_at
from ...core.tools import DESTRUCTIVE_WORDS, READING_WORDS, name_words


def _set(*lines: str) -> set[str]:
    return set(" ".join(lines).split())


_LOOKS = _set(READING_WORDS, "fetch view lookup inspect poll watch wait sleep check")
_CHECKS = _set("test tests specs checks pytest jest vitest lint linter eslint ruff mypy typecheck diagnostics validate")
_TESTED = _set("suite all file project case")
_STATES = _set("status state result results progress health logs diff snapshot screenshot build compile")
_ACTS = _set(
    DESTRUCTIVE_WORDS,
    "write edit create update add append insert set put patch replace save send post publish submit upload",
    "move rename copy mark toggle change clear reset start stop restart cancel trigger retry deploy push queue",
    "pay charge refund transfer buy approve subscribe click press type fill scroll hover drag navigate",
)
_MOVES_ON = _set("wait sleep step advance refresh reload")
_SECOND_STEP = {"and", "or", "then", "in", "out", "box", "next"}
"""As in `get_or_create`, `check_in` and `get_next_job`."""
_INTERPRETERS = _set("bash shell sh terminal command cmd exec execute run process sql query")
_PROGRAM_KEYS = ("command", "cmd", "sql", "query")

_CHECKING_COMMAND = re.compile(
    r"(?:(?:python[\d.]* -m|uv run|poetry run|npx|bundle exec) )?(?:\S*/)?"
    r"(?:pytest|unittest|tox|jest|vitest|mocha|rspec|phpunit|ctest|mypy|pyright|tsc|eslint|flake8|pylint|shellcheck"
    r"|ruff check|(?:npm|pnpm|yarn|bun|cargo|go|make|mvn|gradlew?|dotnet)(?: run)? (?:test|lint|check|build|vet|clippy)"
    r")(?!\S)"
)
_LOOKING_COMMAND = re.compile(
    r"(?:cd|ls|pwd|cat|head|tail|wc|grep|rg|stat|ps|df|du|diff|sleep|git (?:status|diff|log|show|rev-parse)"
    r"|gh (?:run|pr) (?:view|list|checks|watch)|(?:docker|kubectl) (?:ps|get|logs|describe))(?!\S)"
)
_ACTING_COMMAND = re.compile(
    r"(?:^|&& |; )(?:sudo )?(?:mkdir|touch|cp|mv|rm|ln|chmod|chown|cd|export|kill|sed -i|git (?:add|rm|mv|config)"
    r"|insert|update|delete|create|alter|drop)\s|(?<![\d>])>>? ?[^&\s=\d]\S*$|^sleep \S+$",
    re.IGNORECASE,
)
_READING_SQL = re.compile(r"(?:select|show|describe)\s(?!.*(?:;.|\binto\b|nextval))", re.IGNORECASE | re.DOTALL)


def only_reads(tool: str, definition: Json, arguments: object) -> bool:
    """Running tests or a build counts as reading: once more does no damage."""
    hints = object_at(definition, "annotations")
    if isinstance(declared := hints.get("readOnlyHint"), bool):
        return declared
    words = _words(tool)
    if not words or hints.get("destructiveHint") is True or _SECOND_STEP.intersection(words):
        return False
    if words[0] in _LOOKS:
        return True
    if program := _program(words, arguments):
        return _program_reads(program)
    # In `test_payment`, "test" only says what kind of payment is made.
    subject = [word for word in words if word != "test" or not _TESTED.isdisjoint(words)]
    named = (
        not _LOOKS.isdisjoint(words[:2]) or words[-1] in _LOOKS | _CHECKS | _STATES or not _CHECKS.isdisjoint(subject)
    )
    return named and _ACTS.isdisjoint(words)


def acts(tool: str, arguments: object) -> bool:
    """Whether the call is plainly made for its effect, so that its answer is only a receipt."""
    words = _words(tool)
    if program := _program(words, arguments):
        return _ACTING_COMMAND.search(program) is not None and not _READING_SQL.match(program)
    return not _MOVES_ON.isdisjoint(words) or (not _ACTS.isdisjoint(words) and words[0] not in _LOOKS)


def checks(tool: str, arguments: object) -> bool:
    """Whether it runs tests or a linter, whose silence is good news."""
    words = _words(tool)
    return not _CHECKS.isdisjoint(words) or _CHECKING_COMMAND.match(_program(words, arguments)) is not None


def _words(tool: str) -> list[str]:
    return name_words(tool.rpartition("/")[2])


def _program(words: list[str], arguments: object) -> str:
    """The command line or SQL that a tool such as `run_command` was given, if it is short enough to judge."""
    if _INTERPRETERS.isdisjoint(words) or not is_object(arguments):
        return ""
    given = next((text for key in _PROGRAM_KEYS if isinstance(text := arguments.get(key), str)), "")
    return given.strip() if len(given) <= 2_000 else ""


def _program_reads(program: str) -> bool:
    if _READING_SQL.match(program):
        return True
    line = program.replace("2>&1", "").replace("2>/dev/null", "")
    commands = [each.strip() for each in re.split(r"[|&;\n]+", line)]
    is_plain = not re.search(r"[>`(]", line)
    return is_plain and all(_CHECKING_COMMAND.match(each) or _LOOKING_COMMAND.match(each) for each in commands)
