"""The floor for a command built on typer, pydantic and ruamel.yaml: it reads what ours must, and decides nothing.

python floor.py plan FILE ...
python floor.py call COMMAND [ARGUMENT ...]
"""

# ruff: noqa: E402
import gc

gc.set_threshold(200_000)  # As agentform does, before its imports.

import hashlib
import json
import subprocess
from pathlib import Path

import typer

app = typer.Typer()


@app.command()
def plan(configs: list[Path]) -> None:
    """Parse the manifest into one model, parse the configs, and take a digest of each file of each skill."""
    import tomllib

    from pydantic import BaseModel
    from ruamel.yaml import YAML

    class Manifest(BaseModel):
        servers: dict[str, dict[str, object]]

    Manifest.model_validate(YAML(typ="safe").load(Path("agentform.yaml")))  # pyright: ignore[reportUnknownMemberType]
    for config in configs:
        (tomllib if config.suffix == ".toml" else json).loads(config.read_text(encoding="utf-8"))
    for file in filter(Path.is_file, Path("skills").rglob("*")):
        hashlib.sha256(file.read_bytes())


@app.command(context_settings={"ignore_unknown_options": True})
def call(server: list[str]) -> None:
    """Start the server, greet it and call its `echo`."""
    greeting = {"protocolVersion": "2025-11-25", "capabilities": dict[str, object](), "clientInfo": {"name": "floor"}}
    requests = {"initialize": greeting, "tools/call": {"name": "echo", "arguments": {"text": "hello"}}}
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        for method, params in requests.items():
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            print(json.loads(process.stdout.readline())["result"])


if __name__ == "__main__":
    try:
        app()
    finally:
        gc.freeze()
