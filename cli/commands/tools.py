"""`agentform tool`: list, search, show and call the tools of the servers that were last applied."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ..options import Commands, JsonOption, argument, examples, flag, option, refuse_together
from ..views.editing import print_edit
from ..views.terminal import line, note, print_diagnostics, print_document, print_json, read_stdin

if TYPE_CHECKING:
    from ...api.tools.session import Tool

commands = Commands(
    help="List, search, show, call, enable and disable tools.",
    epilog=examples("tool list", "tool search read a file", """tool call echo '{"text": "hi"}'"""),
)

NameArgument = Annotated[str, argument("NAME", "server__tool, or a name that one server has.", "tool")]
AgentOption = Annotated[str | None, option("ID", "Only what this agent reaches through the gateway.")]
ToolsArgument = Annotated[
    list[str], argument("TOOL", "server/tool or server__tool. Either part may be a glob.", "tool")
]


class Format(StrEnum):
    mcp = "mcp"
    openai = "openai"
    openapi = "openapi"


class Detail(StrEnum):
    names = "names"
    summary = "summary"
    schema = "schema"


class Output(StrEnum):
    raw = "raw"
    json = "json"
    toon = "toon"
    auto = "auto"


@commands.define(
    "tool list", "tool list files --slim", "tool list --detail names", "tool list --format openai", name="list"
)
def list_tools(
    options: Options,
    server: Annotated[str | None, argument("SERVER", "Only this server's tools.", "server")] = None,
    slim: Annotated[bool, flag("--slim", "A one-line signature for each.")] = False,
    full: Annotated[bool, flag("--full", "Descriptions and schemas too.")] = False,
    detail: Annotated[
        Detail | None, option(None, "names and summary take the fewest tokens; schema is --full.")
    ] = None,
    form: Annotated[Format | None, option(None, "JSON for this consumer.", "--format")] = None,
    agent: AgentOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the tools' names."""
    from ...api.tools.formats import as_mcp, as_openai, as_openapi, brief, signature
    from ...api.tools.session import run
    from ..views.questions import Answers
    from ..views.tools import print_tool

    refuse_together("--slim, --full, --detail and --format", slim, full, detail, form)
    slim, full = slim or detail is Detail.summary, full or detail is Detail.schema
    tools, failures = run(options, agent, lambda session: session.tools(server), Answers())
    if form is not None:
        convert = {Format.mcp: as_mcp, Format.openai: as_openai, Format.openapi: as_openapi}[form]
        document = convert([tool.typed for tool in tools])
        if as_json:
            print_document(failures, format=form, document=document)
        else:
            print_json(document)
    elif as_json:
        print_document(failures, tools=[_described(tool, slim=slim, full=full) for tool in tools])
    else:
        if full:
            for tool in tools:
                print_tool(tool.typed)
        else:
            for text in brief(tools, detail) if detail else (signature(t.typed) if slim else t.name for t in tools):
                line(text)
        if not tools and not failures:
            note("There are no tools. Add a server to the manifest, and run `agentform apply`.")
    print_diagnostics(failures)
    if failures:
        raise typer.Exit(1)


@commands.define("tool search read a file", "tool search issues --server github --limit 3 --json")
def search(
    options: Options,
    query: Annotated[list[str], argument("QUERY", "Words, or a tool's name.")],
    server: Annotated[str | None, option("NAME", "Only this server's tools.")] = None,
    limit: Annotated[int, option("N", "The most tools to show.", min=1)] = 12,
    agent: AgentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find tools as an agent does, best first."""
    from ...api.tools.session import run
    from ..views.questions import Answers
    from ..views.tools import print_matches

    found, remarks = run(options, agent, lambda session: session.search(" ".join(query), server), Answers())
    if as_json:
        print_document(remarks, tools=[_described(tool, full=True) for tool in found[:limit]], total=len(found))
    elif found:
        print_matches([tool.typed for tool in found[:limit]])
    else:
        note("No tool matches. `agentform tool list` shows them all.")
    print_diagnostics(remarks)


@commands.define("tool forget")
def forget(options: Options, as_json: JsonOption = False) -> None:
    """Forget which searches led to which calls, for all gateways of this user."""
    from ...api.tools import learned

    forgotten = learned.forget(options)
    if as_json:
        print_document(forgotten=forgotten)
    else:
        note("Searches have forgotten what they learned." if forgotten else "Searches have learned nothing yet.")


@commands.define("tool show files__read_file", "tool show read_file --json")
def show(options: Options, name: NameArgument, agent: AgentOption = None, as_json: JsonOption = False) -> None:
    """Show one tool, with its schemas and the policies that decide its settings."""
    from ...api.tools.session import run
    from ..views.questions import Answers
    from ..views.tools import print_decisions, print_tool

    tool, decisions = run(options, agent, lambda session: session.explain(name), Answers())
    if as_json:
        print_document(tool=_described(tool, full=True), policies=decisions)
        return
    if tool.rules.access == "deny":
        line((tool.name, "bold"))
    else:
        print_tool(tool.typed)
    print_decisions(decisions)
    if tool.destructive and tool.rules.access != "deny":
        note("This tool is destructive: calling it takes --destructive.")


@commands.define(
    """tool call demo__add '{"a": 1, "b": 2}'""",
    "tool call write_file --stdin --destructive < arguments.json",
    """tool call greet --answer '{"name": "Ada"}'""",
)
def call(
    options: Options,
    name: NameArgument,
    arguments: Annotated[str | None, argument("JSON", "The arguments, as one object.")] = None,
    from_stdin: Annotated[bool, flag("--stdin", "Read the arguments from stdin.")] = False,
    envelope: Annotated[bool, flag("--envelope", "Print the whole result, as JSON.")] = False,
    destructive: Annotated[bool, flag("--destructive", "Allow a destructive tool.")] = False,
    yes: Annotated[bool, flag("--yes", "Consent to a tool whose policy is `ask`.", "-y")] = False,
    output: Annotated[Output | None, option(None, "The form of JSON results. Default: the policy's.")] = None,
    answer: Annotated[
        list[str] | None, option("JSON", "For the server's next question: an object, accept, decline or cancel.")
    ] = None,
    agent: AgentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Call a tool, and print its result. Exits 1 if the tool reports an error."""
    from ...api.tools.session import run
    from ..views.questions import Answers, parse_object
    from ..views.tools import print_result

    refuse_together("JSON and --stdin", from_stdin, arguments is not None)
    text = read_stdin() if from_stdin else "{}" if arguments is None else arguments
    given, answers = parse_object(text, "the arguments"), Answers(answer or (), consents=yes)
    form = output and output.value
    tool, result = run(options, agent, lambda it: it.call(name, given, destructive=destructive), answers, form)
    failed = bool(result.get("isError"))
    if as_json:
        print_document(name=tool.name, result=result)
    elif envelope:
        print_json(result)
    else:
        print_result(result, sys.stderr if failed else sys.stdout)
    if failed:
        raise typer.Exit(1)


@commands.define("tool enable github/delete_repo", "tool enable 'github/get_*' files__read_file")
def enable(options: Options, tools: ToolsArgument, as_json: JsonOption = False) -> None:
    """Lift the manifest's denial of tools."""
    _switch(options, tools, as_json, enabled=True)


@commands.define("tool disable github/delete_repo", "tool disable '*/delete_*'")
def disable(options: Options, tools: ToolsArgument, as_json: JsonOption = False) -> None:
    """Deny tools in the manifest's policies."""
    _switch(options, tools, as_json, enabled=False)


def _described(tool: "Tool", *, slim: bool = False, full: bool = False) -> dict[str, object]:
    from ...api.tools.formats import signature

    return {
        "name": tool.name,
        "server": tool.server,
        "destructive": tool.destructive,
        **({"signature": signature(tool.typed)} if slim else {}),
        **({"definition": tool.definition} if full else {}),
    }


def _switch(options: Options, tools: list[str], as_json: bool, *, enabled: bool) -> None:
    edit, globs = api.editing.Editor.open(options).switch_tools(tools, enabled=enabled)
    print_edit(edit, "Enabled" if enabled else "Disabled", ", ".join(globs), as_json)
