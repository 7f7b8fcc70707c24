"""The scorecard, and the lines that the other formats share with it."""

import json
from collections.abc import Iterator

from ...api.probe import duration
from .terminal import Json, count, line

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow", "skipped": "dim"}
_SHOWN_EXAMPLES, _SHOWN_NAMES = 3, 6


def print_scorecards(report: Json) -> None:
    for server in report["servers"]:
        verdict = (server["verdict"], _COLOURS[server["verdict"]])
        line((server["server"], "bold"), ": ", verdict, f", {standing(server, report)}")
        for check in server["checks"]:
            points = "" if check["points"] is None or not check["weight"] else f"{check['points']:g}/{check['weight']}"
            status = (f"{check['status']:<13}", _COLOURS[check["status"]])
            line("  ", status, f"{check['name']:<14}{points:>7}  ", check["summary"])
            for example in check["examples"][:_SHOWN_EXAMPLES]:
                line("      ", example_line(example))
        for text in (*basis(server, report), *comparison(server)):
            line("  ", text)
        if advice := advice_for(server):
            line("  ", (advice, "yellow"))
        line()
    if len(report["servers"]) > 1:
        verdicts = [each["verdict"] for each in report["servers"]]
        line(", ".join(f"{verdicts.count(each)} {each}" for each in _COLOURS if each in verdicts))


def standing(server: Json, report: Json) -> str:
    if server["score"] is None:
        return "no score"
    return f"score {server['score']} of 100 (a pass needs {report['thresholds']['pass_score']} and no failed check)"


def example_line(example: Json) -> str:
    outcome = "" if example["outcome"] == "ok" else f": {example['outcome']}"
    detail = f". {example['detail']}" if example["detail"] else ""
    return f"{_call(example['tool'], example['arguments'])}, {example['tried']}{outcome}{detail}"


def basis(server: Json, report: Json) -> Iterator[str]:
    """What the numbers rest on."""
    yield f"Seed {report['seed']}, {count(server['calls'], 'call')}. {server['cut_short'] or ''}".rstrip()
    for tool in server["tools"]:
        if tool["set_aside"]:
            yield f"Not timed: {_call(tool['name'], tool['arguments'])}. {tool['set_aside']}"
        else:
            yield f"Timed: {_call(tool['name'], tool['arguments'])}, {count(tool['calls'], 'call')}, p95 {_p95(tool)}"
    if server["load"]:
        rates = ", ".join(f"{each['calls_per_second']:.0f} at {each['in_flight']}" for each in server["load"])
        yield f"Calls a second to {server['load'][0]['tool']}, by calls in flight: {rates}"
    for reason in dict.fromkeys(each["reason"] for each in server["left_alone"]):
        names = [each["name"] for each in server["left_alone"] if each["reason"] == reason]
        more = f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else ""
        yield f"Not called ({reason}): {', '.join(names[:_SHOWN_NAMES])}{more}"


def comparison(server: Json) -> Iterator[str]:
    if "earlier" not in server:
        return
    if (earlier := server["earlier"]) is None:
        yield "The earlier report does not have this server."
        return
    then, now = ("none" if each["score"] is None else each["score"] for each in (earlier, server))
    yield (
        f"Since the earlier report: {earlier['verdict']} -> {server['verdict']}, score {then} -> {now}, "
        f"p95 {_p95(earlier)} -> {_p95(server['timed'])}"
    )
    yield from (f"  {each['name']}: {each['was']} -> {each['now']}" for each in earlier["changed_checks"])
    if earlier["differs_in"]:
        yield f"  Not like for like. The two differ in: {', '.join(earlier['differs_in'])}."


def advice_for(server: Json) -> str | None:
    if server["verdict"] != "inconclusive":
        return None
    if not server["timed"]["calls"] and not server["cut_short"]:
        return "No tool could be timed. Name one with --tool, and give arguments that work with --args."
    return "For more samples, raise `probe.calls` or `probe.time_limit` in the manifest."


def _call(tool: str, arguments: Json) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"


def _p95(figures: Json) -> str:
    return "unknown" if figures["p95_ms"] is None else duration(figures["p95_ms"])
