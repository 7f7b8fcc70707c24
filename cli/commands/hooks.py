"""The commands that try a hook, and that agents start."""

import json
from pathlib import Path
from typing import Annotated

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Location, Refusal, error
from ...schema.files import read_file, to_text
from ...schema.values import Value, is_map
from ..options import Commands, JsonOption, argument, option
from ..views.terminal import line, print_document
from .policies import EditOption, FetchOption, ReadOption, ShellOption, one_of

commands = Commands(help="Try the manifest's hooks.", no_args_is_help=True)

_VERDICTS = {
    "blocks": ("It blocks.", "red"),
    "asks": ("It has the user asked.", "yellow"),
    "approves": ("It approves.", "green"),
    "goes on": ("It lets the agent go on.", "green"),
    "not called": ("It is not called for this tool.", "yellow"),
}


@commands.define('hook test guard-push --shell "git push"', "hook test greet --payload event.json")
def test(
    options: Options,
    name: Annotated[str, argument("NAME", "A hook of the manifest.", "hook")],
    shell: ShellOption = None,
    read: ReadOption = None,
    edit: EditOption = None,
    fetch: FetchOption = None,
    payload: Annotated[Path | None, option("FILE", "JSON whose keys replace the sample's.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a hook on a sample event, and show its verdict. No tool is called."""
    call = one_of(shell=shell, read=read, edit=edit, fetch=fetch)
    report = api.hooks.test(options, name, call, _payload(payload) if payload else {})
    if as_json:
        print_document(**report)
        return
    line(("Given: ", "dim"), json.dumps(report["payload"], ensure_ascii=False))
    line(_VERDICTS[report["verdict"]])
    for label, key in (("Reason", "reasons"), ("For the model", "context"), ("For you", "notes")):
        for text in report[key]:
            line(f"  {label}: {text}")
    if report["arguments"] is not None:
        line(f"  New arguments: {json.dumps(report['arguments'], ensure_ascii=False)}")


@commands.define("hook run before_tool --agent codex < event.json")
def run(
    options: Options,
    event: Annotated[str, argument("EVENT", "Such as before_tool.")],
    agent: Annotated[str, option("ID", "The agent whose payload is on stdin.")],
) -> None:
    """Judge one event by what was last applied. The agents' own hook entries start this."""
    where = {"-f": options.manifest, "--home": options.home}
    words = [str(word) for pair in where.items() if pair[1] for word in pair]
    api.hooks.run([event, "--agent", agent, *words])


def _payload(file: Path) -> dict[str, Value]:
    try:
        value = json.loads(to_text(read_file(file, 64 << 20, absent=()) or b""))
    except (ValueError, RecursionError) as problem:
        at = Location(str(file), getattr(problem, "lineno", None))
        raise Refusal(error("bad-payload", "this is not valid JSON", "Correct it there.", at)) from None
    if not is_map(value):
        raise Refusal(error("bad-payload", "this is not a JSON object", 'Write {"key": ...}.', Location(str(file))))
    return value
