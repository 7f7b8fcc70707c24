"""How gateways, tools and times are worded, alike in the dashboard, `stats` and `resume`."""

from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...gateway.core.service import Json


def gateway_name(label: "Json", pid: int, *, brief: bool = False) -> str:
    """Such as `codex 4242 (dotfiles)`: the process id tells two sessions of one agent apart."""
    name = f"{label.get('agent') or ('wrap' if label.get('server') else 'gateway')} {pid}"
    folder = PurePath(label.get("manifest") or "").parent.name
    return f"{name} ({folder})" if folder and not brief else name


def tool_name(row: "Json") -> str:
    return "/".join(filter(None, (row.get("server"), row.get("tool") or "(unnamed)")))


def pause_name(pause: "Json") -> str:
    return f"{pause.get('breaker') or 'a breaker'}" + (f" at {pause['tool']}" if pause.get("tool") else "")


def milliseconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value / 1000:.1f} s" if value >= 1000 else f"{value:.0f} ms" if value >= 10 else f"{value:.1f} ms"
