"""The errors with which the domain refuses a request. Each has a stable code and a message for the user.

The subclass says what sort of refusal it is. `challenge.http.refusals` turns that into an HTTP status.
"""


class Refused(Exception):
    """The request is not valid as it stands. This is also the base class of every other refusal."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Forbidden(Refused):
    """The user is not allowed to do this."""


class NotFound(Refused):
    """The object does not exist, or the user may not know that it does."""


class Conflict(Refused):
    """The request does not fit the present state of the site, such as a name that is already taken."""


class Gone(Refused):
    """The object existed once, and has been withdrawn."""


class TooLarge(Refused):
    """A file or request is larger than the site's limit."""


class OverQuota(Refused):
    """The user or team has used up a quota."""


class NotReady(Refused):
    """The site cannot answer yet, and the same request should succeed a little later."""


class DiskFull(Refused):
    """The site has too little free disk space for the request."""


# A resumable upload stores its refusal in the database, and names the class by one of these keys.
BY_CATEGORY: dict[str, type[Refused]] = {
    "invalid": Refused,
    "forbidden": Forbidden,
    "not-found": NotFound,
    "conflict": Conflict,
    "gone": Gone,
    "too-large": TooLarge,
    "over-quota": OverQuota,
    "not-ready": NotReady,
    "disk-full": DiskFull,
}


def category_of(refusal: Refused) -> str:
    """Return the category name of an exception that refuses a request, by looking up its class in
    `BY_CATEGORY`.
    """
    categories = {error_class: category for category, error_class in BY_CATEGORY.items()}
    return next(categories[base] for base in type(refusal).__mro__ if base in categories)
