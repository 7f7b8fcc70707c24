"""The SDK's checks of a stateless request's headers, and its status codes."""

from mcp.shared import inbound

from ...core.service import Json, object_at
from ...wire.rpc import UNSUPPORTED_VERSION, RpcError


def check_routing_headers(message: Json, headers: dict[str, str]) -> None:
    verdict = inbound.classify_inbound_request(message, headers=headers)
    # The front words a wrong version, since it also knows the earlier ones.
    if isinstance(verdict, inbound.InboundLadderRejection) and verdict.code != UNSUPPORTED_VERSION:
        raise RpcError(verdict.code, verdict.message, verdict.data)


def check_argument_headers(schema: object, params: Json, headers: dict[str, str]) -> None:
    if verdict := inbound.validate_mcp_param_headers(schema, object_at(params, "arguments"), headers):
        raise RpcError(verdict.code, verdict.message, verdict.data)


def status_of(answer: Json) -> int:
    code = object_at(answer, "error").get("code")
    return inbound.ERROR_CODE_HTTP_STATUS.get(code, 200) if isinstance(code, int) else 200
