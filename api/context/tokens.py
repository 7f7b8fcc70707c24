"""Counting tokens: exactly with tiktoken, and otherwise by an estimate that is the same on every machine."""

import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from ...compiler.workspace.host import cache_folder
from ...gateway.core.private_files import make_private_folder
from ...schema.diagnostics import Refusal, error
from ...schema.frozen import frozen
from ...targets.spec.machine import Machine

ENCODING = "o200k_base"
_FOLDER_VARIABLE = "TIKTOKEN_CACHE_DIR"
_INSTALL = 'In agentform\'s clone, install it again with its extra: pip install ".[tokens]"'
_DOWNLOAD_SECONDS = 20
# Roughly how a tokenizer cuts: a word, a few capitals, digits or punctuation marks, or one character outside ASCII.
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,4}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,4}|\s+|.", re.ASCII)


@frozen
class Tokenizer:
    count: Callable[[str], int]
    exact: bool = False
    hint: str | None = None
    """How to get exact counts."""


def estimate(text: str) -> int:
    return len(_PIECE.findall(text))


ESTIMATE = Tokenizer(estimate)


def best_tokenizer(machine: Machine) -> Tokenizer:
    """Never touches the network."""
    if find_spec("tiktoken") is None:
        return Tokenizer(estimate, hint=f"Exact counts need tiktoken. {_INSTALL}")
    folder = _vocabulary_folder(machine)
    try:
        if any(folder.iterdir()):
            return _exact(folder, _stay_offline)
    except (OSError, ImportError, ValueError):
        pass
    return Tokenizer(estimate, hint="Exact counts need tiktoken's vocabulary: agentform stats --context --download")


def download_tokenizer(machine: Machine) -> Tokenizer:
    if find_spec("tiktoken") is None:
        raise Refusal(error("no-tiktoken", "tiktoken is not installed", _INSTALL))
    import httpx2

    def download(url: str) -> bytes:
        return httpx2.get(url, timeout=_DOWNLOAD_SECONDS, follow_redirects=True).raise_for_status().content

    try:
        if not machine.env.get(_FOLDER_VARIABLE):
            make_private_folder(cache_folder(machine))
        return _exact(_vocabulary_folder(machine), download)
    except (httpx2.HTTPError, OSError, ImportError, ValueError) as problem:
        cause = str(problem).partition("\n")[0] or type(problem).__name__
        remedy = f"Leave --download out for an estimate, or set {_FOLDER_VARIABLE} to a tiktoken cache that has it."
        raise Refusal(error("no-vocabulary", f"cannot get the {ENCODING} vocabulary: {cause}", remedy)) from None


def _vocabulary_folder(machine: Machine) -> Path:
    return Path(machine.env.get(_FOLDER_VARIABLE) or cache_folder(machine) / "tiktoken")


def _stay_offline(url: str) -> bytes:
    raise FileNotFoundError(url)


def _exact(folder: Path, fetch: Callable[[str], bytes]) -> Tokenizer:
    import tiktoken
    import tiktoken.load

    # tiktoken downloads whatever its cache lacks, unasked and with no timeout, and has no setting for either.
    folder_before, fetch_before = os.environ.get(_FOLDER_VARIABLE), tiktoken.load.read_file
    os.environ[_FOLDER_VARIABLE], tiktoken.load.read_file = str(folder), fetch
    try:
        encoding = tiktoken.get_encoding(ENCODING)
    finally:  # A program that uses the API may use tiktoken too.
        tiktoken.load.read_file = fetch_before
        if folder_before is None:
            del os.environ[_FOLDER_VARIABLE]
        else:
            os.environ[_FOLDER_VARIABLE] = folder_before
    return Tokenizer(lambda text: len(encoding.encode_ordinary(text)), exact=True)
