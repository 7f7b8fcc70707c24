"""The command that says what the policies decide."""

from typing import Annotated

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands, JsonOption, option
from ..views.terminal import line, print_document

commands = Commands(help="See what the policies decide, and how each agent holds to that.", no_args_is_help=True)

ShellOption = Annotated[str | None, option("LINE", "A shell line. It is not run.")]
ReadOption = Annotated[str | None, option("PATH", "A file to read.")]
EditOption = Annotated[str | None, option("PATH", "A file to change.")]
FetchOption = Annotated[str | None, option("URL", "An address to fetch.")]

_DECISIONS = {
    "deny": ("Denied", "red"),
    "ask": ("Asked about", "yellow"),
    "approve": ("Approved", "green"),
    "default": ("Left to the agent", ""),
}
_WAYS = {"native": "by its own rule", "hook": "by hook", "wrapper": "by the wrapper", "gateway": "by the gateway"}


def one_of(**given: str | None) -> tuple[str, str] | None:
    chosen = [(subject, text) for subject, text in given.items() if text is not None]
    if len(chosen) > 1:
        raise Refusal(error("usage", f"--{chosen[0][0]} and --{chosen[1][0]} exclude each other", "Give one of them."))
    return next(iter(chosen), None)


@commands.define(
    'policy explain --shell "git push --force"',
    "policy explain --read .env",
    "policy explain --tool github/delete_repo",
)
def explain(
    options: Options,
    shell: ShellOption = None,
    read: ReadOption = None,
    edit: EditOption = None,
    fetch: FetchOption = None,
    tool: Annotated[str | None, option("SERVER/TOOL", "A tool of a server.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the decision on a command, file, address or tool, and how each agent enforces it."""
    if (asked := one_of(shell=shell, read=read, edit=edit, fetch=fetch, tool=tool)) is None:
        raise Refusal(error("usage", "there is nothing to explain", "Give --shell, --read, --edit, --fetch or --tool."))
    report = api.hooks.explain(options, *asked)
    if as_json:
        print_document(**report)
        return
    if policy := report["policy"]:
        key, pattern = next(iter(policy.items()))
        line(
            _DECISIONS[report["decision"]], f" by `{key}: {pattern}`", (f"  ({policy['file']}:{policy['line']})", "dim")
        )
    else:
        line(_DECISIONS[report["decision"]], ": no policy for all agents decides this.")
    width = max((len(each["agent"]) for each in report["agents"]), default=0)
    for each in (each for each in report["agents"] if each["decision"] != "default" or report["decision"] != "default"):
        way = (_WAYS.get(each["how"], each["how"] or ""), "red" if each["how"] == "not enforced" else "")
        differs = f"{_DECISIONS[each['decision']][0].lower()} " * (each["decision"] != report["decision"])
        line(f"  {each['agent']:<{width}}  {differs}", way, (f": {each['remark']}" * bool(each["remark"]), "dim"))
