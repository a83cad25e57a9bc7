"""Check the services that a site depends on: its database, broker, file storage and mail server."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from urllib.parse import urlsplit

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.mail import EmailMessage, get_connection
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from challenge.config import startup
from challenge.domain.common import outages
from challenge.domain.jobs import stall_alerts
from challenge.domain.operations.doctor.findings import Diagnosis, failed, ok, quote_error, warning
from challenge.infrastructure import database as shared
from challenge.infrastructure import storage_marker
from challenge.models import Pairing
from evaluation import wording

_MAX_CLOCK_GAP_SECONDS = 5
_MAX_SHARE_OF_CONNECTIONS = 0.8  # The share of PostgreSQL's connections that may be in use without a warning.
_LOOPBACK = (None, "localhost", "127.0.0.1", "::1")


def database() -> Iterator[Diagnosis]:
    """Check that the database answers, holds a site of this version, and is configured safely."""
    try:
        executor = MigrationExecutor(connection)
    except Error as error:
        fix = "Check DATABASE_URL, and that the database server is running."
        if connection.vendor == "sqlite":
            fix = "Check the SQLite file in the data folder, or restore a backup."
        yield failed(f"The database cannot be used: {quote_error(error)} {fix}")
        return
    if problem := startup.database_problem():
        yield failed(problem)
    applied, known = executor.loader.applied_migrations, executor.loader.graph
    if not applied:
        yield failed("The database holds no site. Check DATABASE_URL and --data, or run `medalist migrate`.")
    elif executor.migration_plan(known.leaf_nodes()):
        yield failed("The database is from an older Medalist. Run `medalist migrate`.")
    elif any(step[0] == "challenge" and step not in known.nodes for step in applied):
        yield failed("The database is from a newer Medalist. Upgrade this host.")
    yield ok(f"{connection.display_name} answers, and is migrated.")
    if connection.vendor == "postgresql":
        yield from _clock()
        yield from _postgres()


def _clock() -> Iterator[Diagnosis]:
    before = time.time()
    database_time = shared.now().timestamp()
    after = time.time()
    if (gap := max(before - database_time, database_time - after)) > _MAX_CLOCK_GAP_SECONDS:
        side = "ahead of" if before > database_time else "behind"
        yield warning(f"This host's clock is {gap:,.0f} s {side} the database's. Run NTP on both.")


def _postgres() -> Iterator[Diagnosis]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT current_setting('fsync'), current_setting('synchronous_commit'),"
            " current_setting('max_connections')::int, (SELECT sum(numbackends) FROM pg_stat_database)"
        )
        fsync, synchronous_commit, limit, used = cursor.fetchone()
    for name, value in (("fsync", fsync), ("synchronous_commit", synchronous_commit)):
        if value == "off":
            yield warning(f"PostgreSQL has {name} off, so a crash can lose accepted uploads. Turn it on.")
    if used >= _MAX_SHARE_OF_CONNECTIONS * limit:
        yield warning(f"{used} of PostgreSQL's {limit} connections are in use. Raise max_connections.")
    yield ok(f"{used} of PostgreSQL's {limit} connections are in use.")


def broker() -> Iterator[Diagnosis]:
    """Check that the message broker, which is Redis or a folder, accepts writes."""
    if not settings.REDIS_URL:
        folder = settings.DATA / "broker"
        if not os.access(folder if folder.exists() else settings.DATA, os.W_OK | os.X_OK):
            yield failed(f"This user cannot write to {folder}. Run as the data folder's owner.")
        yield ok(
            f"Task queue messages go through the folder {folder}, so they reach only this host's workers."
        )
        return
    from challenge.infrastructure.broker import app

    timeouts = {"socket_connect_timeout": 5, "socket_timeout": 5}
    try:
        with app.connection_for_write(transport_options=timeouts) as server:
            server.ensure_connection(max_retries=0)
            # A replica, or one that is out of memory, would answer a ping and take no message.
            server.default_channel.client.set(f"medalist-doctor-{secrets.token_hex(8)}", "", px=1)
    # kombu raises both its own errors and the Redis client's.
    except Exception as error:
        yield failed(
            f"Redis cannot be used: {quote_error(error)} Check REDIS_URL, and that the Redis server is "
            "running."
        )
    else:
        yield ok("Redis answers, and accepts writes.")


def storage() -> Iterator[Diagnosis]:
    """Check that the disk has room, and that the file storage works, is private and
    belongs to this database.
    """
    yield from _disk()
    try:
        yield from _round_trip()
        yield from _mark()
    except OSError as error:
        fix = "MEDALIST_S3_URL and the AWS_ settings" if settings.S3_URL else "its owner and its disk"
        yield failed(f"{default_storage} cannot be used: {quote_error(error)} Check {fix}.")


def _disk() -> Iterator[Diagnosis]:
    room, free = outages.free_bytes(), wording.size(shutil.disk_usage(settings.DATA).free)
    if room <= 0:
        yield failed(f"The disk of {settings.DATA} has {free} free, so uploads are refused. Make room.")
    elif room < settings.UPLOAD_LIMIT_BYTES:
        yield warning(f"The disk of {settings.DATA} has {free} free, too little for the largest upload.")
    yield ok(f"This host has {free} of free disk space.")


def _round_trip() -> Iterator[Diagnosis]:
    name, data = f"doctor-{secrets.token_hex(8)}", secrets.token_bytes(1024)
    default_storage.save(name, ContentFile(data))
    try:
        if _read(name) != data:
            yield failed(f"{default_storage} changed the content of a test file. Do not use this storage.")
        if settings.S3_URL:
            yield from _privacy(name)
    finally:
        default_storage.delete(name)
    if default_storage.exists(name):
        yield warning(f"{default_storage} kept the deleted file {name}, so cleaning frees nothing.")
    yield ok(f"{default_storage} stored, returned and deleted a test file.")


def _privacy(name: str) -> Iterator[Diagnosis]:
    from challenge.infrastructure.bucket import UnknownAccess  # boto3 is slow to import.

    try:
        if default_storage.is_open_to_all(name):  # type: ignore[attr-defined]
            yield failed(
                f"Anyone can read {default_storage}, which holds the ground truth. Turn off its public "
                "access."
            )
    except UnknownAccess as error:
        yield warning(
            f"It is not known whether {default_storage} is private: {error}. Check AWS_DEFAULT_REGION and "
            "AWS_ENDPOINT_URL, and make sure at your provider that its public access is off."
        )


def _mark() -> Iterator[Diagnosis]:
    stored_mark = _read(storage_marker.MARK)
    try:
        pairing = Pairing.objects.first()
    except Error:
        yield warning(
            "The file storage works, but whether it belongs to this site cannot be checked until the "
            "database can be used."
        )
        return
    if stored_mark is not None and (pairing is None or stored_mark.strip() != pairing.mark.hex.encode()):
        yield failed(
            f"{default_storage} belongs to another database. Check DATABASE_URL and MEDALIST_S3_URL."
        )
    elif stored_mark is None and pairing and pairing.written:
        fix = "Give every host the same MEDALIST_S3_URL or data folder."
        yield failed(f"{default_storage} is not this database's: it has no file {storage_marker.MARK}. {fix}")


def _read(name: str) -> bytes | None:
    try:
        with default_storage.open(name) as stream:
            return bytes(stream.read(2048))
    except FileNotFoundError:
        return None


def mail(to: str | None) -> Iterator[Diagnosis]:
    """Check that the mail server accepts the site's login, and send a test message if `to` is given."""
    if settings.MAIL_TO_CONSOLE:
        if to:
            yield failed("No test email was sent, since there is no mail server. Set EMAIL_URL.")
        elif urlsplit(settings.SITE_URL).hostname not in _LOOPBACK:
            yield warning(
                "Mail only goes to the console: nobody gets password reset links or alerts. Set EMAIL_URL."
            )
        yield ok("Mail goes to the console, since EMAIL_URL is not set.")
        return
    if ".smtp." not in settings.EMAIL_BACKEND:
        yield warning("EMAIL_URL names no SMTP server, so mail was not checked.")
        return
    server = f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}"
    try:
        with closing(get_connection()) as session:
            session.open()
            if to:
                EmailMessage(
                    "[Medalist] A test",  # The site's own name is in the database, which may be down.
                    "`medalist doctor` sent this test message to check that the site can send mail.",
                    to=[to],
                    connection=session,
                ).send()
    except (OSError, ValueError) as error:
        to_check = "EMAIL_URL and --mail-to" if to else "EMAIL_URL"
        yield failed(f"The mail server {server} cannot be used: {quote_error(error)} Check {to_check}.")
        return
    if settings.EMAIL_HOST_USER and settings.EMAIL_HOST_PASSWORD:
        yield ok(f"The mail server {server} answers, and accepts the login.")
    else:
        yield ok(f"The mail server {server} answers.")
    yield ok(f"The mail server accepted a test message for {to}." if to else "Nothing was sent.")
    # The database check reports this error.
    with suppress(Error):
        if not stall_alerts.recipients():
            yield warning(
                "Mail works, but no admin has an email address, so nobody is told when a queue stalls. Add "
                "one."
            )
