"""What the gateways have done, and are doing. Without a manifest in the options, all of them count."""

from pathlib import Path

from ..compiler.workspace.host import Options, cache_folder, find_manifest, this_machine
from ..gateway.core.service import Json
from ..gateway.front.hook.loops import resume as resume_conversations
from ..gateway.monitoring.control_client import ask as ask
from ..gateway.monitoring.control_client import gateway_cards as gateway_cards
from ..gateway.monitoring.control_client import survey
from ..gateway.monitoring.usage import read_usage, reset_usage
from ..gateway.monitoring.usage_counts import OWN_TOOLS
from ..gateway.monitoring.usage_report import usage_report


def scope(options: Options) -> tuple[Path, str | None]:
    """The cache, and the only manifest that counts."""
    machine = this_machine(options.home)
    return cache_folder(machine), None if options.manifest is None else str(find_manifest(options.manifest, machine))


def usage(options: Options) -> Json:
    cache, only = scope(options)
    return {"manifest": only, **usage_report(read_usage(cache, only), histograms=True)}


def own_tool_trips(cache: Path, manifest: str | None) -> list[Json]:
    """By agent, the trips of the breakers on its own tools."""
    rows = {key: counts for key, counts in read_usage(cache, manifest).items() if key[3] == OWN_TOOLS}
    return usage_report(rows, histograms=False)["servers"]


def reset(options: Options) -> int:
    """How many calls were forgotten."""
    return reset_usage(*scope(options))


async def resume(options: Options) -> tuple[int, list[Json], int]:
    """How many gateways run, those that were resumed, and how many did not answer."""
    gateways = await survey(*scope(options))
    answers = [status and await ask(card, "resume") for card, status in gateways.items()]
    resumed = [
        {"label": each["label"], "pid": each["pid"], "pauses": each["status"].get("pauses", [])}
        for each in answers
        if each and each["resumed"]
    ]
    resumed += [{"label": "an agent's own tools", "pid": None, "pauses": []}] * resume_conversations(*scope(options))
    return len(gateways), resumed, answers.count(None)
