"""Reads how a command names a site, a task or a run."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from challenge.cli.client import local_state
from challenge.cli.client.errors import Stop

_SLUG = "([-a-zA-Z0-9_]+)"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Target:
    site: str
    challenge: str
    task: str
    phase: str | None = None

    def __str__(self) -> str:
        return "/".join(filter(None, (self.challenge, self.task, self.phase)))

    def route(self, ending: str = "") -> str:
        query = f"?phase={self.phase}" if self.phase else ""
        return f"/api/v1/challenges/{self.challenge}/tasks/{self.task}{ending}{query}"


def site_of(address: str | None) -> str:
    """The scheme, host and port, spelt one way. By default, the site of the last login."""
    address = (address or local_state.last_site() or "").strip()
    if not address:
        raise Stop("no-site", "Name the site first: medalist login https://SITE")
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname or "", parts.port
        scheme = parts.scheme or ("http" if host in _LOOPBACK else "https")
        usual = {"http": 80, "https": 443}[scheme]
    except (ValueError, KeyError):
        host = ""
    if not host:
        raise Stop("bad-address", f"{address!r} is no site's address. Give one like https://example.org.")
    return f"{scheme}://{f'[{host}]' if ':' in host else host}{'' if port in (None, usual) else f':{port}'}"


def is_exposed(site: str) -> bool:
    return site.startswith("http:") and urlsplit(site).hostname not in _LOOPBACK


def target_of(text: str, site: str | None) -> Target:
    """CHALLENGE/TASK, CHALLENGE/TASK/PHASE, or the address of the task's page."""
    if "://" in text:
        site, page = site_of(text), urlsplit(text)
        if named := re.fullmatch(f"/challenges/{_SLUG}/tasks/{_SLUG}/?", page.path):
            text = "/".join([*named.groups(), *parse_qs(page.query).get("phase", [])])
    if not (found := re.fullmatch(f"{_SLUG}/{_SLUG}(?:/{_SLUG})?/?", text)):
        message = f"{text!r} names no task. Give CHALLENGE/TASK, CHALLENGE/TASK/PHASE, or its page's address."
        raise Stop("bad-task", message)
    return Target(site_of(site), *found.groups())


def run_of(text: str, site: str | None) -> tuple[str, str] | None:
    """The site and id, if `text` is a run's id or the address of its page."""
    found = re.fullmatch(f"(?:(.+://[^/]+)/submissions/)?{_SLUG}/?", text)
    return found and (site_of(found[1] or site), found[2])
