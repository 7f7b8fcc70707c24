"""Made-up tokens, drawn when a test runs, so that no file of ours holds anything that looks real."""

import random
import re
import string
from re import _parser

BASE62 = string.ascii_letters + string.digits


def drawn(length, characters=BASE62, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(characters, k=length))


def matching(pattern, rng):
    """A random text for a pattern. Lookarounds are passed over."""
    return "".join(_draw(_parser.parse(pattern, re.ASCII), rng))


def _draw(nodes, rng):
    for operation, argument in nodes:
        match operation.name:
            case "LITERAL":
                yield chr(argument)
            case "IN":
                yield rng.choice("".join(_members(*member) for member in argument))
            case "BRANCH":
                yield from _draw(rng.choice(argument[1]), rng)
            case "SUBPATTERN":
                yield from _draw(argument[-1], rng)
            case "MAX_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, repeated = argument
                for _ in range(min(most, max(least, 24))):
                    yield from _draw(repeated, rng)


def _members(operation, argument):
    if operation.name == "RANGE":
        return "".join(map(chr, range(argument[0], argument[1] + 1)))
    if operation.name == "CATEGORY":
        return string.digits if argument.name == "CATEGORY_DIGIT" else BASE62 + "_"
    return chr(argument)
