"""A scripted model for a real agent to talk to, and what the agent then told it."""

import json
import sys
import tempfile
from pathlib import Path

SERVER = Path(__file__).with_name("mock_model_server.py")


class MockModel:
    """Makes the `(name, arguments)` calls in order, whatever is on offer. Lives as long as the network."""

    key = "dummy-key-for-the-mock-model"

    def __init__(self, box, network, calls):
        # Inside the home, so that a search for secrets on disk covers the results that the model was given.
        self._report = Path(tempfile.mkdtemp(prefix="model-", dir=box.home)) / "turns.jsonl"
        self._report.touch()
        server = network.start([sys.executable, SERVER, self._report])
        print(json.dumps({"key": self.key, "calls": calls}), file=server.stdin, flush=True)
        self.url = f"http://127.0.0.1:{int(server.stdout.readline())}"

    @property
    def turns(self):
        """Each whole `request`, with the names of the `tools` on offer and the texts of the `results` so far."""
        return [json.loads(line) for line in self._report.read_text().splitlines()]

    @property
    def offered(self):
        """The name of every tool that was on offer in any turn."""
        return {name for turn in self.turns for name in turn["tools"]}

    @property
    def results(self):
        """The text that came back for each call."""
        return self.turns[-1]["results"]
