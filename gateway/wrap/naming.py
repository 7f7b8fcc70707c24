"""A name for a server that is known only by its command line."""

import re
from collections.abc import Sequence
from pathlib import Path

_RUNNERS = (
    *(("npx",), ("bunx",), ("pnpx",), ("uvx",), ("npm", "exec"), ("pnpm", "dlx"), ("yarn", "dlx"), ("bun", "x")),
    *(("uv", "tool", "run"), ("uv", "run"), ("pipx", "run"), ("deno", "run"), ("docker", "run"), ("podman", "run")),
    *(("node",), ("python",), ("py",)),
)
_OPTIONS_WITH_VALUES = (
    "-p --package --from --spec --with --python --index --index-url --extra-index-url --registry --directory --project "
    "--env-file -e --env -v --volume --mount --name --network -w --workdir --user --platform --entrypoint -r --require"
)


def server_name(command: Sequence[str]) -> str:
    """The package, image, module or script that a runner such as `npx` starts, or else the program."""
    program = Path(command[0]).stem
    words = [program.lower().rstrip("0123456789."), *command[1:]]
    runner = next((each for each in _RUNNERS if tuple(words[: len(each)]) == each), None)
    rest = iter(words[len(runner) :] if runner else ())
    for word in rest:
        if word in _OPTIONS_WITH_VALUES.split():
            next(rest, None)
        elif word == "-c":
            break
        elif not word.startswith("-"):
            last = re.split(r"[/\\]", word.partition("?")[0].removeprefix("npm:"))[-1]
            return re.sub(r"\.(py|[cm]?[jt]s|git)$", "", re.split(r"[^\w.-]", last)[0]) or program
    return program or "server"
