"""The error that ends one of the participant's commands."""


class ClientError(Exception):
    """An error that stops a client command, with a stable code for scripts and a message for the user.

    `status` is the HTTP status of the site's response, 0 if no response came, or None if no request was made.
    """

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status

    @property
    def is_site_failure(self) -> bool:
        """Return whether this error means that the site is down or broken, not that it
        refused the request.
        """
        return self.status is not None and (self.status == 0 or self.status >= 500)

    @property
    def is_temporary(self) -> bool:
        """Return whether this error may go away within minutes, which a full disk on the site will not."""
        return self.is_site_failure and self.status != 507
