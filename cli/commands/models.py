"""`agentform models`: get the embedding model, and say whether it is ready."""

import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ...compiler.workspace.host import Options, find_manifest, model_folder, this_machine
from ...schema.diagnostics import Refusal, error
from ..options import HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting
from ..views.terminal import line, note, print_json

commands = typer.Typer(
    help="Get the embedding model, which hybrid search and the embedding breaker need.",
    epilog=examples("models download", "models status"),
)


@commands.command(epilog=examples("models download", "models download --from /media/usb/all-MiniLM-L6-v2"))
def download(
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Copy from this folder instead of Hugging Face.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Get it again, even if it is there.")] = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Download all-MiniLM-L6-v2 (24 MB) into agentform's cache."""
    from ...gateway.bundle import MODEL
    from ...gateway.search.embeddings import INSTALL_REMEDY

    with reporting():
        folder = model_folder(this_machine(home))
        declared = _declared_folder(Options(manifest, profile, home))
        if missing := _missing_packages(*(() if source else ("huggingface_hub",))):
            raise Refusal(error("no-embeddings", f"not installed: {', '.join(missing)}", INSTALL_REMEDY))
        if source or force or _problem(folder):
            _install(folder, source)
            line(("Ready.", "green"), f" {MODEL} is in {folder}.")
        else:
            line(("Ready.", "green"), f" {MODEL} is already in {folder}.")
    if declared not in (None, folder):
        note(f"The manifest uses {declared} instead. Remove its `model` to use this copy.")


@commands.command(epilog=examples("models status", "models status --json"))
def status(
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Say where the model is, and whether it loads and runs."""
    from ...compiler.report.document import REPORT_VERSION
    from ...gateway.bundle import MODEL
    from ...gateway.search.embeddings import missing_files

    with reporting(as_json):
        declared = _declared_folder(Options(manifest, profile, home))
        folder = declared or model_folder(this_machine(home))
        files, packages = missing_files(folder), _missing_packages()
        problem, remedy = _problem(folder) or (None, None)
    if problem and declared and not packages:
        remedy = "Mend that folder, or remove `model` from the manifest and run `agentform models download`."
    if as_json:
        state = {"ready": not problem, "missing_files": files, "missing_packages": packages}
        where = {"model": MODEL, "folder": str(folder)}
        print_json({"version": REPORT_VERSION, **where, **state, "problem": problem, "remedy": remedy})
    elif problem:
        line(("Not ready:", "yellow"), f" {problem}.")
        line(f"  {remedy}")
    else:
        line(("Ready.", "green"), f" {MODEL} is in {folder}.")


def _declared_folder(options: Options) -> Path | None:
    """The manifest's `model`. These commands also work before there is a manifest."""
    from ...compiler.workspace.variables import Variables
    from ...compiler.workspace.workspace import choose_profile, open_manifest
    from ...schema.references import BadReference, literal

    machine = this_machine(options.home)
    try:
        find_manifest(options.manifest, machine)
    except Refusal:
        return None
    source, workspace = open_manifest(options)
    profile = choose_profile(source, options.profile, workspace.record.profile)
    if source.manifest.model is None:
        return None
    paths = {"home": str(machine.home), "manifest": str(source.path.parent)}
    try:
        path = literal(Variables(source.manifest, profile, paths).fill(source.manifest.model).text)
    except BadReference:
        path = None
    if path is None:
        remedy = "Use a path or a var. `agentform validate` says more."
        raise Refusal(error("bad-path", "`model` does not give a path", remedy, source.locate("model")))
    return machine.home / path[2:] if path == "~" or path.startswith(("~/", "~\\")) else source.path.parent / path


def _missing_packages(*others: str) -> list[str]:
    from ...gateway.search.embeddings import PACKAGES

    return [name for name in (*PACKAGES, *others) if find_spec(name) is None]


def _problem(folder: Path) -> tuple[str, str] | None:
    """Why the model in this folder cannot be used, and the remedy."""
    from ...gateway.search.embeddings import EmbeddingsUnavailable, Model

    try:
        Model(folder)
    except EmbeddingsUnavailable as unavailable:
        return unavailable.problem, unavailable.remedy
    return None


def _install(folder: Path, source: Path | None) -> None:
    """The files get their real names only once all are there and the model has run."""
    from filelock import FileLock

    from ...gateway.bundle import MODEL_FILES
    from ...gateway.core.private_files import make_private_folder

    make_private_folder(folder.parent.parent)
    folder.parent.mkdir(exist_ok=True)
    prefix = f".{folder.name}-partial-"
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        for abandoned in folder.parent.glob(f"{prefix}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as scratch:
            staged = Path(scratch)
            if source is None:
                _fetch(staged)
            else:
                _copy(Path(os.path.expanduser(source)), staged)
            if found := _problem(staged):
                message = found[0].replace(scratch, str(source or "the download"))
                raise Refusal(error("bad-model", message, "Nothing was changed. Try again, or from another source."))
            for name in MODEL_FILES:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with open(staged / name, "rb+") as file:
                    os.fsync(file.fileno())
                os.replace(staged / name, folder / name)


def _copy(source: Path, staged: Path) -> None:
    from ...gateway.bundle import MODEL, MODEL_FILES
    from ...gateway.search.embeddings import missing_files

    if missing := missing_files(source):
        remedy = f"Name a folder that holds these files of {MODEL}."
        raise Refusal(error("bad-model", f"{source} lacks {' and '.join(missing)}", remedy))
    for name in MODEL_FILES:
        note(f"Copying {name} ...")
        (staged / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source / name, staged / name)


def _fetch(staged: Path) -> None:
    from ...gateway.bundle import MODEL, MODEL_FILES

    # The library reads these on import. Its own caches would otherwise land in the real home, whatever --home says.
    os.environ.setdefault("HF_HOME", str(staged / "hub"))
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    from huggingface_hub import hf_hub_download  # pyright: ignore[reportUnknownVariableType]

    for number, name in enumerate(MODEL_FILES, 1):
        note(f"Downloading {name} of {MODEL} ({number} of {len(MODEL_FILES)}) ...")
        try:
            hf_hub_download(MODEL, name, local_dir=staged)
        except Exception as problem:  # Those of its HTTP client come through too.
            reason = " ".join(str(problem).split())[:300]
            remedy = "Check the connection and any HF_* variables, or copy the files with --from DIR."
            raise Refusal(error("download", f"{name} could not be downloaded: {reason}", remedy)) from None
