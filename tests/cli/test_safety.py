"""Which settings stop the start."""

import pytest
from django.core.checks.security.base import _check_secret_key
from django.core.exceptions import ImproperlyConfigured

from challenge.config import unsafe_settings

KEY = "0123456789" * 5


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        (
            "MEDALIST_URL",
            "https://a.example.org https://a.example:8443 http://localhost:8000 http://[::1] "
            "http://127.0.0.1",
            "a.example http://a.example http://localhost.example https://a.example/SECRET https:// https://[ "
            "https://u:SECRET@a.example https://a.example:99999 https://a.example?SECRET ftp://localhost "
            "https://a.example/",
        ),
        (
            "DATABASE_URL",
            "postgresql://u:p%2F@db:5432/name postgres:///name?host=/run sqlite:////data/site.db",
            "mysql://u:SECRET@db/name SECRET postgresql://u:SECRET/x@db/name",
        ),
        (
            "REDIS_URL",
            "redis://host redis://:p@host:6379/0 rediss://u:p@host/1?ssl_cert_reqs=required",
            "host:6379 amqp://u:SECRET@host redis://:SECRET@ redis://:SECRET#@host redis://:SECRET@host/db",
        ),
        (
            "EMAIL_URL",
            "smtp://relay:25 smtp://u:p@localhost smtp+tls://u:p@host:587 smtp+ssl://u:p@host consolemail://",
            "smtp://u:SECRET@host:587 smpt://u:SECRET@host smtp+tls://u:SECRET/@host smtp+tls://",
        ),
        ("MEDALIST_S3_URL", "s3://bucket s3://bucket/a/b", "bucket https://host/bucket s3://u:SECRET@bucket"),
        ("MEDALIST_METRICS_TOKEN", "0123456789abcdef", "SECRET789abcdef"),
    ],
)
def test_bad_value_is_named_and_never_shown(name, good, bad):
    for value in ["", *good.split()]:
        unsafe_settings.require({"MEDALIST_SECRET_KEY": KEY, name: value})
    for value in bad.split():
        with pytest.raises(ImproperlyConfigured, match=f"^{name} ") as stop:
            unsafe_settings.require({"MEDALIST_SECRET_KEY": KEY, name: value})
        assert "SECRET" not in str(stop.value)


def test_key_is_weak_exactly_when_django_says_so():
    def passes(key):
        try:
            unsafe_settings.require({"MEDALIST_SECRET_KEY": key})
        except ImproperlyConfigured:
            return False
        return True

    keys = [KEY, KEY[1:], "abcde" * 10, "abcd" * 20, f"django-insecure-{KEY}"]
    assert list(map(passes, keys)) == list(map(_check_secret_key, keys)) == [True, False, True, False, False]


def test_hosts_that_share_a_bucket_must_share_a_key():
    with pytest.raises(ImproperlyConfigured, match="needs MEDALIST_SECRET_KEY"):
        unsafe_settings.require({"MEDALIST_S3_URL": "s3://bucket"})
