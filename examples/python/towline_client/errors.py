from towline.v1.status_pb2 import CODE_INTERNAL, Code, Status


class CarrierError(Exception):
    """A request or an attachment failed. That alone never ends a session (SES-16)."""


class UnauthenticatedError(CarrierError):
    """The token was refused."""


class StatusError(Exception):
    """Why a channel or a session ended."""

    def __init__(self, code: Code, message: str) -> None:
        self.status = Status(code=code if code and code in Code.values() else CODE_INTERNAL, message=message)  # LIM-7
        super().__init__(f"{Code.Name(self.status.code)}: {message}")
