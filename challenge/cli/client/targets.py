"""Parse the command-line arguments that name a site, a task or a submission."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from challenge.cli.client import local_state
from challenge.cli.client.errors import ClientError

_SLUG = "([-a-zA-Z0-9_]+)"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Target:
    """A task on a site, and optionally one of its phases."""

    site: str
    challenge: str
    task: str
    phase: str | None = None

    def __str__(self) -> str:
        return "/".join(filter(None, (self.challenge, self.task, self.phase)))

    def route(self, ending: str = "") -> str:
        """Return this task's URL path in the API, followed by `ending`, such as "/kit",
        and by any `?phase=`.
        """
        query = f"?phase={self.phase}" if self.phase else ""
        return f"/api/v1/challenges/{self.challenge}/tasks/{self.task}{ending}{query}"


def parse_site(url: str | None) -> str:
    """Normalize a site's URL to its scheme, host and port. The default is the site of the last login."""
    url = (url or local_state.last_site() or "").strip()
    if not url:
        raise ClientError("no-site", "No site was given. Log in first, with: medalist login https://SITE")
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        host, port = parts.hostname or "", parts.port
        scheme = parts.scheme or ("http" if host in _LOOPBACK else "https")
        default_port = {"http": 80, "https": 443}[scheme]
    except (ValueError, KeyError):
        host = ""
    if not host:
        raise ClientError(
            "bad-address", f"{url!r} is not a valid URL for a site. Give one like https://example.org."
        )
    if ":" in host:
        host = f"[{host}]"
    if port in (None, default_port):
        return f"{scheme}://{host}"
    return f"{scheme}://{host}:{port}"


def is_unencrypted(site: str) -> bool:
    """Return whether a token that is sent to this site would cross the network unencrypted."""
    return site.startswith("http:") and urlsplit(site).hostname not in _LOOPBACK


def parse_target(text: str, site: str | None) -> Target:
    """Parse CHALLENGE/TASK, CHALLENGE/TASK/PHASE, or the URL of a task's page."""
    if "://" in text:
        site, page = parse_site(text), urlsplit(text)
        if page_match := re.fullmatch(f"/challenges/{_SLUG}/tasks/{_SLUG}/?", page.path):
            text = "/".join([*page_match.groups(), *parse_qs(page.query).get("phase", [])])
    if not (match := re.fullmatch(f"{_SLUG}/{_SLUG}(?:/{_SLUG})?/?", text)):
        message = (
            f"{text!r} names no task. Give CHALLENGE/TASK, CHALLENGE/TASK/PHASE, or the URL of its page."
        )
        raise ClientError("bad-task", message)
    return Target(parse_site(site), *match.groups())


def parse_submission(text: str, site: str | None) -> tuple[str, str] | None:
    """Return the site and the id if the text is a submission's id or the URL of its page, or else None."""
    match = re.fullmatch(f"(?:(.+://[^/]+)/submissions/)?{_SLUG}/?", text)
    return match and (parse_site(match[1] or site), match[2])
