"""The Windows lane. Each command is a real start there, so it takes the folders whose tests start few."""

import pytest

from support import posix_only
from support.wine import Wine

pytestmark = [pytest.mark.windows, posix_only]
FOLDERS = ("windows", "formats", "schema", "agents")


def test_in_windows_python(capsys):
    wine = Wine()
    options = ("-q", "-rsf", "--tb=short", "-p", "no:cacheprovider")

    code, output = wine.run(wine.python, "-m", "pytest", *options, *(f"tests/{name}" for name in FOLDERS), timeout=3600)

    with capsys.disabled():
        print(f"\nUnder Wine: {output.splitlines()[-1]}")
    assert code == 0, output
