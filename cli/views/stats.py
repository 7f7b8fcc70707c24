"""The usage counts, and how gateways, tools and times are worded there and in the dashboard."""

from pathlib import PurePath

from .terminal import Json, line, print_table

_HEADINGS = ("CALLS", "ERRORS", "REFUSED", "TRIPS", "MEAN", "P95<=", "~TOKENS SAVED")


def print_usage(report: Json) -> None:
    hidden = report["definitions"]["estimated_tokens_saved"]
    definitions = [("(definitions)", *["-"] * (len(_HEADINGS) - 1), f"{hidden:,}")] if hidden else []
    sections = {
        "SERVER": [_cells(each["server"] or "(no server)", each) for each in report["servers"]],
        "TOOL": [_cells(tool_name(each), each) for each in report["tools"]],
        "WAY": [
            *(_cells(each["way"], each) for each in report["ways"]),
            *definitions,
            _cells("(all)", report["total"]),
        ],
    }
    gap = ("",) * (len(_HEADINGS) + 1)
    print_table([row for title, rows in sections.items() for row in ((title, *_HEADINGS), *rows, gap)], numbers=True)
    line((report["estimate"], "dim"))


def _cells(name: str, row: Json) -> tuple[str, ...]:
    counted = (f"{row[key]:,}" for key in ("calls", "errors", "refused", "trips"))
    times = (milliseconds(row[key]) for key in ("mean_ms", "p95_ms_at_most"))
    return name, *counted, *times, f"{row['estimated_tokens_saved']:,}"


def gateway_name(label: Json, pid: int, *, brief: bool = False) -> str:
    """Such as `codex 4242 (dotfiles)`: the process id tells two sessions of one agent apart."""
    name = f"{label.get('agent') or ('wrap' if label.get('server') else 'gateway')} {pid}"
    folder = PurePath(label.get("manifest") or "").parent.name
    return f"{name} ({folder})" if folder and not brief else name


def tool_name(row: Json) -> str:
    return "/".join(filter(None, (row.get("server"), row.get("tool") or "(unnamed)")))


def pause_name(pause: Json) -> str:
    return f"{pause.get('breaker') or 'a breaker'}" + (f" at {pause['tool']}" if pause.get("tool") else "")


def milliseconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value / 1000:.1f} s" if value >= 1000 else f"{value:.0f} ms" if value >= 10 else f"{value:.1f} ms"
