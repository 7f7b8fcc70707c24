"""The dashboard: a Textual app that polls every running gateway."""

import asyncio
import time
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.widgets import DataTable, Footer, Static

from ...api.stats import ask, gateway_cards, own_tool_trips
from .stats import gateway_name, milliseconds, pause_name, tool_name
from .terminal import Json, count

POLL_SECONDS = 0.5
KEPT_ROWS = 100

_LONGEST_CELL = 60
_COLOURS = {
    **dict.fromkeys(("ok", "running", "resume"), "green"),
    **dict.fromkeys(("refused", "blocked", "trip", "starting"), "yellow"),
    **dict.fromkeys(("error", "failed", "pause"), "red"),
}

Row = tuple[Text, ...]


def _plain(value: object, style: str = "", longest: int = _LONGEST_CELL) -> Text:
    """Servers choose these names, so neither markup nor control characters in them may take effect."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(value)[: longest + 1])
    return Text(text if len(text) <= longest else f"{text[: longest - 1]}…", style)


def _coloured(word: object) -> Text:
    return _plain(word, _COLOURS.get(str(word), "dim"))


class Table(DataTable[Text]):
    def __init__(self, title: str, *headings: str) -> None:
        super().__init__(id=title.lower(), cursor_type="none")
        self.border_title = title
        self.shown: list[Row] = []
        self._headings = headings

    def on_mount(self) -> None:
        self.add_columns(*self._headings)

    def show(self, rows: list[Row]) -> None:
        if rows != self.shown:
            self.shown, place = rows, self.scroll_offset
            self.clear().add_rows(rows)
            self.scroll_to(place.x, place.y, animate=False)

    def prepend(self, rows: list[Row]) -> None:
        """Newest first, so that the stream needs no scrolling."""
        self.show([*reversed(rows), *self.shown][:KEPT_ROWS])


class Dashboard(App[None]):
    TITLE = "agentform dashboard"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [("r,R", "resume", "Resume paused"), ("q,Q", "quit", "Quit")]
    CSS = """
    #summary { padding: 0 1; max-height: 5; }
    Table { border: round $primary-darken-2; border-title-color: $text; background: $background; }
    Table:focus { border: round $accent; }
    #servers { height: auto; max-height: 35%; }
    #calls { height: 3fr; }
    #breakers { height: 2fr; }
    """

    def __init__(self, cache: Path, manifest: str | None) -> None:
        super().__init__()
        self._cache, self._manifest = cache, manifest
        self._gateways: dict[Path, Json] = {}
        self._silent: set[Path] = set()
        self._followed: set[Path] = set()
        self._own_tool_trips: list[Json] = []
        self.summary = Static(id="summary", markup=False)
        self.servers = Table("Servers", "Gateway", "Server", "State", "Calls", "Errors", "Trips", "Mean", "p95 ≤")
        self.calls = Table("Calls", "Time", "Gateway", "Tool", "Way", "Outcome", "Latency", "Trip")
        self.breakers = Table("Breakers", "Time", "Gateway", "Event", "Breaker", "Tool", "Similarity")

    def compose(self) -> ComposeResult:
        yield from (self.summary, self.servers, self.calls, self.breakers, Footer())

    def on_mount(self) -> None:
        self._show_state()
        self._discover()
        self.set_interval(POLL_SECONDS, self._discover)

    def action_resume(self) -> None:
        paused = [card for card, answer in self._gateways.items() if answer["status"].get("pauses")]
        for card in paused:
            self.run_worker(self._resume(card))
        if not paused:
            self.notify("Nothing is paused.")

    async def _resume(self, card: Path) -> None:
        answer = await ask(card, "resume")
        if answer is None:
            self.notify("A paused gateway did not answer.", severity="error")
        elif answer["resumed"]:
            if card in self._gateways:
                self._gateways[card]["status"]["pauses"] = []
                self._show_state()
            self.notify(f"Resumed {_plain(gateway_name(answer['label'], answer['pid']))}.", markup=False)

    def _discover(self) -> None:
        cards = set(gateway_cards(self._cache))
        for card in cards - self._followed:
            self.run_worker(self._follow(card))
        self._followed = cards
        if (trips := own_tool_trips(self._cache, self._manifest)) != self._own_tool_trips:
            self._own_tool_trips = trips
            self._show_state()

    async def _follow(self, card: Path) -> None:
        """One worker for each gateway, so that a suspended one does not hold up the rest."""
        seen = 0
        while card.exists():
            answer = await ask(card, "status", since=seen)
            if answer is None:
                self._silent.add(card)
            elif self._manifest not in (None, answer["label"].get("manifest")):
                break
            else:
                self._silent.discard(card)
                self._gateways[card], seen = answer, answer["sequence"]
                self._show_recent(answer)
            if card.exists():
                self._show_state()
                await asyncio.sleep(POLL_SECONDS)
        self._gateways.pop(card, None)
        self._silent.discard(card)
        self._show_state()

    def _show_state(self) -> None:
        lines = [Text(f"{count(len(self._gateways.keys() - self._silent), 'gateway')} running", "bold")]
        if self._silent:
            lines[0].append(f", {len(self._silent)} not answering", "yellow")
        elif not self._gateways:
            lines[0].append(". One appears here when an agent starts it.", "not bold")
        rows: list[Row] = []
        for card, answer in self._gateways.items():
            name = gateway_name(answer["label"], answer["pid"])
            for pause in answer["status"].get("pauses", []):
                lines.append(_plain(f"PAUSED {name}: {pause_name(pause)}. Press r to resume.", "bold red", 200))
            for server, status in answer["status"].get("servers", {}).items():
                state = "unknown" if card in self._silent else status.get("state")
                usage = _usage_cells(answer["usage"].get(server, {}))
                rows.append((_plain(name), _plain(server), _coloured(state), *usage))
        for each in self._own_tool_trips:
            rows.append(
                (_plain(each["server"].strip("()")), _plain("its own tools"), _plain("by hook"), *_usage_cells(each))
            )
        self.summary.update(Text("\n").join(lines))
        self.servers.show(rows)

    def _show_recent(self, answer: Json) -> None:
        name = _plain(gateway_name(answer["label"], answer["pid"], brief=True))
        calls: list[Row] = []
        events: list[Row] = []
        for item in answer["recent"]:
            start = (_plain(time.strftime("%H:%M:%S", time.localtime(item["time"])), "dim"), name)
            if item["kind"] == "call":
                what = (_plain(tool_name(item)), _plain(item["way"]), _coloured(item["outcome"]))
                latency = _plain(milliseconds(item["seconds"] * 1000))
                calls.append((*start, *what, latency, _plain(item["trip"] or "", "yellow")))
            else:
                score = f"{item['score']:.2f}" if isinstance(item["score"], int | float) else ""
                details = map(_plain, (item["breaker"] or "", item["tool"] or "", score))
                events.append((*start, _coloured(item["kind"]), *details))
        self.calls.prepend(calls)
        self.breakers.prepend(events)


def _usage_cells(usage: Json) -> Row:
    counted = (usage.get(key, 0) for key in ("calls", "errors", "trips"))
    times = (milliseconds(usage.get(key)) for key in ("mean_ms", "p95_ms_at_most"))
    return tuple(map(_plain, (*counted, *times)))
