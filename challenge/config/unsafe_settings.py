"""Refuse to start with unsafe or unusable settings. The messages never quote a value, which may be secret."""

import ipaddress
import re
from collections.abc import Iterator, Mapping
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

Environment = Mapping[str, str]
_HOW_TO_GENERATE = "Generate a random value with `openssl rand -hex 32`."
_HOW_TO_ESCAPE = "Percent-encode any punctuation in the URL's password, such as %40 for @."
_MIN_TOKEN_LENGTH = 16


def require(environment: Environment) -> None:
    """Check the environment variables, and raise ImproperlyConfigured with all their problems in one line."""
    rules = (
        _check_site_url,
        _check_secret_key,
        _check_database,
        _check_broker,
        _check_storage,
        _check_mail,
        _check_metrics_token,
    )
    if problems := [problem for rule in rules for problem in rule(environment)]:
        raise ImproperlyConfigured(" ".join(problems))


def _check_site_url(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("MEDALIST_URL")):
        return
    parts = _split_url(url)
    if not (parts.hostname and re.fullmatch(r"https?://([a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(:\d+)?", url)):
        yield "MEDALIST_URL must be like https://challenges.example.org, with no path, final slash or login."
    elif parts.scheme == "http" and not _is_loopback(parts.hostname):
        yield (
            "MEDALIST_URL is http://, which would send passwords and tokens in the clear. "
            "Put a TLS proxy in front, and give its https:// address."
        )


def _check_secret_key(environment: Environment) -> Iterator[str]:
    """Report a secret key that `manage.py check --deploy` would call weak."""
    key = environment.get("MEDALIST_SECRET_KEY")
    if key and (len(key) < 50 or len(set(key)) < 5 or key.startswith("django-insecure-")):
        yield f"MEDALIST_SECRET_KEY is weak: it needs 50 or more random characters. {_HOW_TO_GENERATE}"


def _check_database(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("DATABASE_URL")):
        return
    engine = environ.Env.DB_SCHEMES.get(_split_url(url).scheme)
    if engine not in ("django.db.backends.postgresql", "django.db.backends.sqlite3"):
        yield f"DATABASE_URL must be unset, or like postgresql://USER:PASSWORD@HOST/NAME. {_HOW_TO_ESCAPE}"


def _check_broker(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("REDIS_URL")):
        return
    parts = _split_url(url)
    if not (parts.scheme in ("redis", "rediss") and parts.hostname and re.fullmatch(r"(/\d*)?", parts.path)):
        yield f"REDIS_URL must be like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS. {_HOW_TO_ESCAPE}"


def _check_storage(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("MEDALIST_S3_URL")):
        return
    parts = _split_url(url)
    if parts.scheme != "s3" or not parts.netloc or "@" in parts.netloc:
        yield "MEDALIST_S3_URL must be s3://BUCKET or s3://BUCKET/PREFIX."
    if not environment.get("MEDALIST_SECRET_KEY"):
        yield (
            "MEDALIST_S3_URL needs MEDALIST_SECRET_KEY, or each host would make a key of its own. Give all "
            "hosts the same key. An existing site's key is in the file secret-key in its data folder."
        )


def _check_mail(environment: Environment) -> Iterator[str]:
    if not (url := environment.get("EMAIL_URL")):
        return
    parts = _split_url(url)
    by_smtp = parts.scheme.startswith("smtp")
    if parts.scheme not in environ.Env.EMAIL_SCHEMES or (by_smtp and not parts.hostname):
        yield f"EMAIL_URL must be like smtp+tls://USER:PASSWORD@HOST:587. {_HOW_TO_ESCAPE}"
    elif by_smtp and parts.password and not _is_loopback(parts.hostname or ""):
        options = environ.Env.email_url_config(url)
        if not (options.get("EMAIL_USE_TLS") or options.get("EMAIL_USE_SSL")):
            yield "EMAIL_URL would send its password in the clear. Begin it with smtp+tls:// or smtp+ssl://."


def _check_metrics_token(environment: Environment) -> Iterator[str]:
    if 0 < len(environment.get("MEDALIST_METRICS_TOKEN", "")) < _MIN_TOKEN_LENGTH:
        yield f"MEDALIST_METRICS_TOKEN needs {_MIN_TOKEN_LENGTH} or more characters. {_HOW_TO_GENERATE}"


def _split_url(url: str) -> SplitResult:
    """Split a URL into its parts, which are all empty if the URL or its port is invalid."""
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
