"""The systems under which a manifest may mean different things."""

from dataclasses import replace
from typing import get_args

from ...schema.manifest.model import Manifest
from ...targets.spec.machine import Machine, OperatingSystem


def machines_for(manifest: Manifest, machine: Machine) -> list[Machine]:
    """This machine, and then its like under each other system that a `when` names."""
    named = {system for server in manifest.servers.values() if server.when for system in server.when.os or ()}
    others = (system for system in get_args(OperatingSystem) if system in named and system != machine.os)
    return [machine, *(replace(machine, os=system) for system in others)]
