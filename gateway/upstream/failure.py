"""How reaching a server fails. A remote failure's text is a clause that follows the server's name, with no secret."""

from ..wire.rpc import ConnectionLost


class UpstreamError(Exception):
    """A failure to reach a server, as opposed to the server's own error. The message names it and holds no secret."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class RemoteFailure(ConnectionLost):
    """One request failed. The connection as a whole may still be good."""

    def __init__(self, reason: str, *, may_have_run: bool = False, status: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.may_have_run, self.status = reason, may_have_run, status


class SessionExpired(RemoteFailure):
    """The request has not run, so it may be sent again in a new session."""

    def __init__(self) -> None:
        super().__init__("no longer knows the session that it opened")


class LoginNeeded(RemoteFailure):
    """Here the text is a whole message, which names the command to run."""
