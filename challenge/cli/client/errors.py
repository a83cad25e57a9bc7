"""How a command ends when it cannot go on."""


class Stop(Exception):
    """`status` is that of the site's answer: 0 if none came, None if the site was not asked."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.status = code, message, status

    @property
    def is_the_sites(self) -> bool:
        return self.status is not None and (self.status == 0 or self.status >= 500)

    @property
    def may_pass(self) -> bool:
        """Within minutes, which a full disk does not."""
        return self.is_the_sites and self.status != 507
