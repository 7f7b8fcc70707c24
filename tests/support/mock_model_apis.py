"""The model vendors' streaming APIs, as far as a scripted tool call needs them.

Each API reads a request for the tools on offer, what the user said and the tool results so far, and writes one turn as
a list of events.
"""

import json

FAREWELL = "Done."


def _text(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content if isinstance(content, str) else json.dumps(content)


class Messages:
    """Anthropic's."""

    def tools(self, request):
        return [tool["name"] for tool in request.get("tools", ())]

    def said(self, request):
        return [_text(turn["content"]) for turn in request["messages"] if turn["role"] == "user"]

    def results(self, request):
        blocks = [
            block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]
        ]
        return [_text(block.get("content", "")) for block in blocks if block["type"] == "tool_result"]

    def call(self, call_id, name, arguments):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        return self._turn(
            call_id, block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        )

    def finish(self):
        return self._turn("last", {"type": "text", "text": ""}, {"type": "text_delta", "text": FAREWELL}, "end_turn")

    def _turn(self, turn_id, block, delta, reason):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{turn_id}", "type": "message", "role": "assistant", "model": "mock", "content": []}
        return [
            {"type": "message_start", "message": {**message, "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class Responses:
    """OpenAI's. A tool inside a namespace is called `namespace.tool` here."""

    def tools(self, request):
        names = []
        for tool in request.get("tools", ()):
            if tool["type"] == "namespace":
                names += [f"{tool['name']}.{member['name']}" for member in tool["tools"]]
            else:
                names.append(tool.get("name", tool["type"]))
        return names

    def said(self, request):
        return [_text(item["content"]) for item in request["input"] if item.get("role") == "user"]

    def results(self, request):
        return [_text(item["output"]) for item in request["input"] if item.get("type") == "function_call_output"]

    def call(self, call_id, name, arguments):
        namespace, _, name = name.rpartition(".")
        item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        return self._turn(call_id, {**item, "namespace": namespace} if namespace else item)

    def finish(self):
        content = [{"type": "output_text", "text": FAREWELL}]
        return self._turn("last", {"type": "message", "role": "assistant", "content": content})

    def _turn(self, turn_id, item):
        response = {"id": f"resp_{turn_id}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]


class GenerateContent:
    """Google's."""

    def tools(self, request):
        return [tool["name"] for group in request.get("tools", ()) for tool in group.get("functionDeclarations", ())]

    def said(self, request):
        return [_text(turn["parts"]) for turn in request["contents"] if turn["role"] == "user"]

    def results(self, request):
        parts = [part for turn in request["contents"] for part in turn["parts"]]
        responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        return [_text(response.get("output", response)) for response in responses]

    def call(self, call_id, name, arguments):
        return self._turn({"functionCall": {"id": call_id, "name": name, "args": arguments}})

    def finish(self):
        return self._turn({"text": FAREWELL})

    def _turn(self, part):
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


BY_PATH_ENDING = {"/messages": Messages(), "/responses": Responses(), ":streamGenerateContent": GenerateContent()}
