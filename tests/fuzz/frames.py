"""The frame reader. An input is two bytes that choose the limit and the chunks, and then the stream."""

import json
import random

from pydantic_core import from_json

from agentform.gateway.wire.frames import BadFrame, FrameReader, encode
from agentform.schema.values import same

# One token stands for a long run, so that short inputs reach past the ends that the reader keeps of a long line.
LONG_RUN = "~"
MESSAGES = [
    {"jsonrpc": "2.0", "id": 4, "result": {"id": 9, "text": LONG_RUN * 3}},
    {"result": {"id": 9, "method": LONG_RUN}, "jsonrpc": "2.0", "id": "a"},
    {"method": "m", "params": {"result": LONG_RUN * 4}, "id": -4, "jsonrpc": "2.0"},
    {"method": "m", "params": {"text": LONG_RUN * 2, "id": 9}},
    {"id": "é", "error": {"code": 1.5, "message": "\ud800"}},
    [{"id": 1, "method": LONG_RUN}],
]


class Frames:
    tokens = (
        *(*'{}[],:"\\ \n\r\t.e-07', LONG_RUN, "\r\n", "\ufeff", "é", "\\ud800", '\\"', "1e400", "NaN", "null"),
        *('"id":1,', ',"id":2', '"id":"x"', '"method":"m",', '"result":{},', '"error":', '"params":', ',"k":"v"'),
    )

    def seed(self, rng):
        return rng.randbytes(2) + b"".join(json.dumps(each).encode() + b"\n" for each in rng.sample(MESSAGES, 2))

    def check(self, data):
        rng = random.Random(data[:2])
        stream = data[2:].replace(LONG_RUN.encode(), b"x" * rng.choice([1, 170, 245, 490]))
        limit = rng.choice([20, 100, 600, 1100, 10**6])
        frames = list(FrameReader(limit).feed(stream))
        assert repr(self.read_in_chunks(rng, stream, limit)) == repr(frames), "frames depend on the chunks"
        lines = [line for line in stream.split(b"\n")[:-1] if line.strip() or len(line) > limit]
        assert len(frames) == len(lines), "a line is dropped or split"
        return sum(self.check_line(line, frame, limit) for line, frame in zip(lines, frames, strict=True))

    def read_in_chunks(self, rng, stream, limit):
        reader, frames, at, longest = FrameReader(limit), [], 0, rng.choice([30, 300, 3000])
        while at < len(stream):
            size = rng.randint(0, longest)
            frames += reader.feed(stream[at : at + size])
            at += size
            assert len(reader._held) <= max(limit, 1024), "more than the limit is held"
        return frames

    def check_line(self, line, frame, limit):
        is_bad = isinstance(frame, BadFrame)
        assert (is_bad and frame.too_large) == (len(line) > limit), "the limit is not kept"
        if not is_bad:
            written = encode(frame)
            assert written.index(b"\n") == len(written) - 1, "a message is written as several lines"
            [again] = FrameReader().feed(written)
            assert same(again, frame) or b"NaN" in line, "a message changes when it is passed on"
        try:
            message = from_json(line, allow_inf_nan=False)
        except ValueError:
            return False
        if not is_bad:
            assert same(frame, message), "another parser reads the line otherwise"
            return True
        assert frame.too_large, "a valid line is refused"
        members = json.loads(line, object_pairs_hook=tuple) if isinstance(message, dict) else ()
        if frame.id is not None:
            assert any(key == "id" and same(value, frame.id) for key, value in members), "another request's id is given"
        return True
