"""A scripted model for a real agent to talk to, and what the agent then told it."""

import itertools
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SERVER = Path(__file__).with_name("mock_model_server.py")


@dataclass
class Script:
    steps: list
    """For each step, the `(name, arguments)` calls that take it."""
    closing_calls: tuple = ()

    @property
    def calls(self):
        return [*itertools.chain(*self.steps), *self.closing_calls]


class Conversation:
    """The requests of the main agent, or of the subagent that was given this task."""

    def __init__(self, report, script, task=None):
        self._report, self._script, self._task = report, script, task

    @property
    def turns(self):
        """Each whole `request`, with the names of the `tools` on offer and the texts of the `results` so far."""
        turns = map(json.loads, self._report.read_text().splitlines())
        return [turn for turn in turns if turn["task"] == self._task]

    @property
    def offered(self):
        """The name of every tool that was on offer in any turn."""
        return {name for turn in self.turns for name in turn["tools"]}

    @property
    def results(self):
        """The text that came back for each step that was taken."""
        texts = self.turns[-1]["results"]
        ends = [0, *itertools.accumulate(map(len, self._script.steps))]
        return ["\n".join(texts[start:end]) for start, end in itertools.pairwise(ends) if end <= len(texts)]

    def text(self, turn=-1):
        """Every string in a request, unescaped: prompts, tool descriptions, messages and results."""
        return "\n".join(_strings(self.turns[turn]["request"]))


class MockModel(Conversation):
    """Follows its script, whatever is on offer, and in a subagent that of its task. Lives as long as the network."""

    key = "dummy-key-for-the-mock-model"

    def __init__(self, box, network, script, errands):
        # Inside the home, so that a search for secrets on disk covers the results that the model was given.
        super().__init__(Path(tempfile.mkdtemp(prefix="model-", dir=box.home)) / "turns.jsonl", script)
        self._report.touch()
        self._errands = errands
        server = network.start([sys.executable, SERVER, self._report])
        calls = {"calls": script.calls, "errands": {task: errand.calls for task, errand in errands.items()}}
        print(json.dumps({"key": self.key, **calls}), file=server.stdin, flush=True)
        self.url = f"http://127.0.0.1:{int(server.stdout.readline())}"

    def subagent(self, step):
        """The conversation that this `Delegate` step began."""
        conversation = Conversation(self._report, self._errands[step.task], step.task)
        assert conversation.turns, f"{step.subagent} did not start: {self.results}"
        return conversation


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
