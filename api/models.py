"""Getting the embedding model into the cache, and seeing whether it is ready."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from ..compiler.workspace.host import Options, find_manifest, model_folder, this_machine
from ..gateway.bundle import MODEL, MODEL_FILES
from ..gateway.core.private_files import make_private_folder
from ..gateway.core.service import Json
from ..gateway.search.embeddings import INSTALL_REMEDY, PACKAGES, EmbeddingsUnavailable, Model, missing_files
from ..schema.diagnostics import Refusal, error


def download(options: Options, source: Path | None, progress: Callable[[str], None], *, force: bool) -> Json:
    """`declared` in the result is another folder, which the manifest uses instead."""
    folder, declared = model_folder(this_machine(options.home)), _declared_folder(options)
    if missing := _missing_packages(*(() if source else ("huggingface_hub",))):
        raise Refusal(error("no-embeddings", f"not installed: {', '.join(missing)}", INSTALL_REMEDY))
    if is_new := bool(source or force or _problem(folder)):
        _install(folder, source, progress)
    return {"model": MODEL, "folder": folder, "new": is_new, "declared": None if declared == folder else declared}


def status(options: Options) -> Json:
    declared = _declared_folder(options)
    folder = declared or model_folder(this_machine(options.home))
    files, packages = missing_files(folder), _missing_packages()
    problem, remedy = _problem(folder) or (None, None)
    if problem and declared and not packages:
        remedy = "Fix that folder, or remove `model` from the manifest and run `agentform models download`."
    state = {"ready": not problem, "missing_files": files, "missing_packages": packages}
    return {"model": MODEL, "folder": str(folder), **state, "problem": problem, "remedy": remedy}


def _declared_folder(options: Options) -> Path | None:
    """The manifest's `model`. These commands also work before there is a manifest."""
    from ..compiler.workspace.variables import Variables
    from ..compiler.workspace.workspace import choose_profile, open_manifest
    from ..schema.references import BadReference, literal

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

    return [name for name in (*PACKAGES, *others) if find_spec(name) is None]


def _problem(folder: Path) -> tuple[str, str] | None:
    """Why the model in this folder cannot be used, and the remedy."""

    try:
        Model(folder)
    except EmbeddingsUnavailable as unavailable:
        return unavailable.problem, unavailable.remedy
    return None


def _install(folder: Path, source: Path | None, progress: Callable[[str], None]) -> None:
    """The files get their real names only once all are there and the model has run."""
    from filelock import FileLock

    make_private_folder(folder.parent.parent)
    folder.parent.mkdir(exist_ok=True)
    prefix = f".{folder.name}-partial-"
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        for abandoned in folder.parent.glob(f"{prefix}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as scratch:
            staged = Path(scratch)
            if source is None:
                _fetch(staged, progress)
            else:
                _copy(Path(os.path.expanduser(source)), staged, progress)
            if found := _problem(staged):
                message = found[0].replace(scratch, str(source or "the download"))
                raise Refusal(error("bad-model", message, "Nothing was changed. Try again, or from another source."))
            for name in MODEL_FILES:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with open(staged / name, "rb+") as file:
                    os.fsync(file.fileno())
                os.replace(staged / name, folder / name)


def _copy(source: Path, staged: Path, progress: Callable[[str], None]) -> None:

    if missing := missing_files(source):
        remedy = f"Name a folder that holds these files of {MODEL}."
        raise Refusal(error("bad-model", f"{source} lacks {' and '.join(missing)}", remedy))
    for name in MODEL_FILES:
        progress(f"Copying {name} ...")
        (staged / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source / name, staged / name)


def _fetch(staged: Path, progress: Callable[[str], None]) -> None:

    # The library reads these on import. Its own caches would otherwise land in the real home, whatever --home says.
    os.environ.setdefault("HF_HOME", str(staged / "hub"))
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    from huggingface_hub import hf_hub_download  # pyright: ignore[reportUnknownVariableType]

    for number, name in enumerate(MODEL_FILES, 1):
        progress(f"Downloading {name} of {MODEL} ({number} of {len(MODEL_FILES)}) ...")
        try:
            hf_hub_download(MODEL, name, local_dir=staged)
        except Exception as problem:  # Those of its HTTP client come through too.
            reason = " ".join(str(problem).split())[:300]
            remedy = "Check the connection and any HF_* variables, or copy the files with --from DIR."
            raise Refusal(error("download", f"{name} could not be downloaded: {reason}", remedy)) from None
