"""Other people's programs, pinned, and installed on first use into a cache folder."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from .npm_cache import CACHE, INSTALL_ENV


def run(*words, code=0, **options):
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def install_env():
    """The clean environment, plus the user's way to their package index."""
    kinds = ("PIP_", "CONDA_SSL", "MAMBA_SSL", "SSL_CERT_", "REQUESTS_CA_", "CURL_CA_")
    env = {k: v for k, v in INSTALL_ENV.items() if k.startswith(kinds) or k.upper().endswith("_PROXY")}
    home = Path(INSTALL_ENV.get("HOME", ""))
    for settings in (Path(INSTALL_ENV.get("XDG_CONFIG_HOME", home / ".config"), "pip"), home / ".pip"):
        if (settings / "pip.conf").is_file():
            env.setdefault("PIP_CONFIG_FILE", str(settings / "pip.conf"))
    return {**os.environ, **env, "PIP_CACHE_DIR": str(CACHE / "pip")}


def installed(requirement, commands):
    folder = CACHE / "-".join(filter(None, requirement.split("=")))
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{folder.name}.lock"):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            for words in commands(folder):
                run(*words, env=install_env())
            (folder / "installed").touch()
    return folder / "bin" / requirement.partition("=")[0]


def from_conda_forge(requirement):
    """Without micromamba, the one on PATH will do."""
    if micromamba := shutil.which("micromamba"):
        create = (micromamba, "create", "-qy", "-r", CACHE / "mamba", "--override-channels", "-c", "conda-forge")
        return installed(requirement, lambda folder: [(*create, "-p", folder, requirement)])
    name = requirement.partition("=")[0]
    return shutil.which(name) or pytest.skip(f"neither micromamba nor {name} is on PATH")
