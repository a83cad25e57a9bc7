"""Settings that are unsafe or unusable stop the start. No message repeats a value, which may be a secret."""

import ipaddress
import re
from collections.abc import Iterator, Mapping
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

Environment = Mapping[str, str]
_GENERATE = "Make one with `openssl rand -hex 32`."
_ESCAPE = "Percent-encode any punctuation in the password."
_TOKEN_LENGTH = 16


def require(environment: Environment) -> None:
    """Raises ImproperlyConfigured with every fault, in one line."""
    rules = (_address, _secret_key, _database, _broker, _storage, _mail, _metrics)
    if faults := [fault for rule in rules for fault in rule(environment)]:
        raise ImproperlyConfigured(" ".join(faults))


def _address(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("MEDALIST_URL")):
        return
    parts = _parts(url)
    if not (parts.hostname and re.fullmatch(r"https?://([a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(:\d+)?", url)):
        yield "MEDALIST_URL must be like https://challenges.example.org, with no path, final slash or login."
    elif parts.scheme == "http" and not _is_loopback(parts.hostname):
        yield (
            "MEDALIST_URL is http://, which would send passwords and tokens in the clear. "
            "Put a TLS proxy in front, and give its https:// address."
        )


def _secret_key(environment: Environment) -> Iterator[str]:
    """By the measure of `manage.py check --deploy`."""
    key = environment.get("MEDALIST_SECRET_KEY")
    if key and (len(key) < 50 or len(set(key)) < 5 or key.startswith("django-insecure-")):
        yield f"MEDALIST_SECRET_KEY is weak: it needs 50 or more random characters. {_GENERATE}"


def _database(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("DATABASE_URL")):
        return
    engine = environ.Env.DB_SCHEMES.get(_parts(url).scheme)
    if engine not in ("django.db.backends.postgresql", "django.db.backends.sqlite3"):
        yield f"DATABASE_URL must be unset, or like postgresql://USER:PASSWORD@HOST/NAME. {_ESCAPE}"


def _broker(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("REDIS_URL")):
        return
    parts = _parts(url)
    if not (parts.scheme in ("redis", "rediss") and parts.hostname and re.fullmatch(r"(/\d*)?", parts.path)):
        yield f"REDIS_URL must be like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS. {_ESCAPE}"


def _storage(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("MEDALIST_S3_URL")):
        return
    parts = _parts(url)
    if parts.scheme != "s3" or not parts.netloc or "@" in parts.netloc:
        yield "MEDALIST_S3_URL must be s3://BUCKET or s3://BUCKET/PREFIX."
    if not environment.get("MEDALIST_SECRET_KEY"):
        yield (
            "MEDALIST_S3_URL needs MEDALIST_SECRET_KEY, or each host would make a key of its own. "
            "Give all hosts the same. A site that has run has it in its data folder's file secret-key."
        )


def _mail(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("EMAIL_URL")):
        return
    parts = _parts(url)
    by_smtp = parts.scheme.startswith("smtp")
    if parts.scheme not in environ.Env.EMAIL_SCHEMES or (by_smtp and not parts.hostname):
        yield f"EMAIL_URL must be like smtp+tls://USER:PASSWORD@HOST:587. {_ESCAPE}"
    elif by_smtp and parts.password and not _is_loopback(parts.hostname or ""):
        read = environ.Env.email_url_config(url)
        if not (read.get("EMAIL_USE_TLS") or read.get("EMAIL_USE_SSL")):
            yield "EMAIL_URL would send its password in the clear. Begin it with smtp+tls:// or smtp+ssl://."


def _metrics(environment: Environment) -> Iterator[str]:
    if 0 < len(environment.get("MEDALIST_METRICS_TOKEN", "")) < _TOKEN_LENGTH:
        yield f"MEDALIST_METRICS_TOKEN needs {_TOKEN_LENGTH} or more characters. {_GENERATE}"


def _parts(url: str) -> SplitResult:
    """Empty if the address or its port cannot be read."""
    try:
        parts = urlsplit(url)
        return urlsplit("") if parts.port == 0 else parts
    except ValueError:
        return urlsplit("")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
