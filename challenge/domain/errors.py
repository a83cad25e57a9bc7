"""Why the domain says no, in words that the person can act on."""


class Refused(Exception):
    status = 400  # As HTTP has it.

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.status = code, message, status or self.status


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class Gone(Refused):
    status = 410


class TooLarge(Refused):
    status = 413


class OverQuota(Refused):
    status = 429


class NotReady(Refused):
    status = 503
