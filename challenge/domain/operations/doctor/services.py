"""Checks of what a site leans on: its database, broker, storage and mail server."""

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
from challenge.domain.operations.doctor.findings import Finding, failed, ok, said, warning
from challenge.infrastructure import database as shared
from challenge.infrastructure import storage_marker
from challenge.models import Pairing
from evaluation import wording

_CLOCK_SECONDS = 5
_CROWDED = 0.8  # Of the connections that PostgreSQL allows.
_LOOPBACK = (None, "localhost", "127.0.0.1", "::1")


def database() -> Iterator[Finding]:
    try:
        executor = MigrationExecutor(connection)
    except Error as error:
        cure = "Check DATABASE_URL, and that its server runs."
        if connection.vendor == "sqlite":
            cure = "Check the data folder, or restore a backup."
        yield failed(f"It cannot be used: {said(error)} {cure}")
        return
    if fault := startup.database_fault():
        yield failed(fault)
    applied, known = executor.loader.applied_migrations, executor.loader.graph
    if not applied:
        yield failed("It holds no site. Check DATABASE_URL and --data, or run `medalist migrate`.")
    elif executor.migration_plan(known.leaf_nodes()):
        yield failed("It is from an older Medalist. Run `medalist migrate`.")
    elif any(step[0] == "challenge" and step not in known.nodes for step in applied):
        yield failed("It is from a newer Medalist. Upgrade this host.")
    yield ok(f"{connection.display_name} answers, and is migrated.")
    if connection.vendor == "postgresql":
        yield from _clock()
        yield from _postgres()


def _clock() -> Iterator[Finding]:
    before, theirs, after = time.time(), shared.now().timestamp(), time.time()
    if (gap := max(before - theirs, theirs - after)) > _CLOCK_SECONDS:
        side = "ahead of" if before > theirs else "behind"
        yield warning(f"This host's clock is {gap:,.0f} s {side} the database's. Run NTP on both.")


def _postgres() -> Iterator[Finding]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT current_setting('fsync'), current_setting('synchronous_commit'),"
            " current_setting('max_connections')::int, (SELECT sum(numbackends) FROM pg_stat_database)"
        )
        fsync, synchronous_commit, most, used = cursor.fetchone()
    for name, value in (("fsync", fsync), ("synchronous_commit", synchronous_commit)):
        if value == "off":
            yield warning(f"PostgreSQL has {name} off, so a crash can lose accepted uploads. Turn it on.")
    if used >= _CROWDED * most:
        yield warning(f"{used} of PostgreSQL's {most} connections are in use. Raise max_connections.")
    yield ok(f"{used} of its {most} connections are in use.")


def broker() -> Iterator[Finding]:
    if not settings.REDIS_URL:
        folder = settings.DATA / "broker"
        if not os.access(folder if folder.exists() else settings.DATA, os.W_OK | os.X_OK):
            yield failed(f"This user cannot write to {folder}. Run as the data folder's owner.")
        yield ok(f"Messages go through {folder}, which reaches the workers of this host.")
        return
    from challenge.infrastructure.broker import app

    patience = {"socket_connect_timeout": 5, "socket_timeout": 5}
    try:
        with app.connection_for_write(transport_options=patience) as server:
            server.ensure_connection(max_retries=0)
            # A replica, or one that is out of memory, would answer a ping and take no message.
            server.default_channel.client.set(f"medalist-doctor-{secrets.token_hex(8)}", "", px=1)
    except Exception as error:  # kombu passes on its own kinds, and those of the Redis client.
        yield failed(f"Redis cannot be used: {said(error)} Check REDIS_URL, and that its server runs.")
    else:
        yield ok("Redis answers, and takes writes.")


def storage() -> Iterator[Finding]:
    yield from _disk()
    try:
        yield from _round_trip()
        yield from _mark()
    except OSError as error:
        cure = "MEDALIST_S3_URL and the AWS_ settings" if settings.S3_URL else "its owner and its disk"
        yield failed(f"{default_storage} cannot be used: {said(error)} Check {cure}.")


def _disk() -> Iterator[Finding]:
    room, free = outages.free_bytes(), wording.size(shutil.disk_usage(settings.DATA).free)
    if room <= 0:
        yield failed(f"The disk of {settings.DATA} has {free} free, so uploads are refused. Make room.")
    elif room < settings.UPLOAD_LIMIT_BYTES:
        yield warning(f"The disk of {settings.DATA} has {free} free, too little for the largest upload.")
    yield ok(f"This host has {free} free.")


def _round_trip() -> Iterator[Finding]:
    name, data = f"doctor-{secrets.token_hex(8)}", secrets.token_bytes(1024)
    default_storage.save(name, ContentFile(data))
    try:
        if _read(name) != data:
            yield failed(f"{default_storage} gave back other bytes than it was given. Do not use it.")
        if settings.S3_URL:
            yield from _privacy(name)
    finally:
        default_storage.delete(name)
    if default_storage.exists(name):
        yield warning(f"{default_storage} kept the deleted file {name}, so cleaning frees nothing.")
    yield ok(f"{default_storage} stored, returned and deleted a file.")


def _privacy(name: str) -> Iterator[Finding]:
    from challenge.infrastructure.bucket import UnknownAccess  # boto3 is slow to import.

    try:
        if default_storage.is_open_to_all(name):  # type: ignore[attr-defined]
            yield failed(f"Anyone can read {default_storage}, and so the truth. Turn its public access off.")
    except UnknownAccess as error:
        yield warning(
            f"It is not known whether {default_storage} is private: {error}. Check AWS_DEFAULT_REGION and "
            "AWS_ENDPOINT_URL, and make sure at your provider that its public access is off."
        )


def _mark() -> Iterator[Finding]:
    found = _read(storage_marker.MARK)
    try:
        ours = Pairing.objects.first()
    except Error:
        yield warning("It works, but without the database it is not known to be this site's.")
        return
    if found is not None and (ours is None or found.strip() != ours.mark.hex.encode()):
        yield failed(
            f"{default_storage} belongs to another database. Check DATABASE_URL and MEDALIST_S3_URL."
        )
    elif found is None and ours and ours.written:
        cure = "Give every host the same MEDALIST_S3_URL or data folder."
        yield failed(
            f"{default_storage} is not this database's: it has no file {storage_marker.MARK}. {cure}"
        )


def _read(name: str) -> bytes | None:
    try:
        with default_storage.open(name) as stream:
            return bytes(stream.read(2048))
    except FileNotFoundError:
        return None


def mail(to: str | None) -> Iterator[Finding]:
    if settings.MAIL_TO_CONSOLE:
        if to:
            yield failed("Nothing was sent, since there is no mail server. Set EMAIL_URL.")
        elif urlsplit(settings.SITE_URL).hostname not in _LOOPBACK:
            yield warning(
                "Mail only goes to the console: nobody gets a reset link or an alarm. Set EMAIL_URL."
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
                subject = f"{settings.ACCOUNT_EMAIL_SUBJECT_PREFIX}A test"
                EmailMessage(subject, "`medalist doctor` sent this.", to=[to], connection=session).send()
    except (OSError, ValueError) as error:
        yield failed(f"{server} cannot be used: {said(error)} Check EMAIL_URL{' and --mail-to' * bool(to)}.")
        return
    login = ", and takes the login" * bool(settings.EMAIL_HOST_USER and settings.EMAIL_HOST_PASSWORD)
    yield ok(f"{server} answers{login}. {f'It took a message for {to}.' if to else 'Nothing was sent.'}")
    with suppress(Error):  # That is another check's to report.
        if not stall_alerts.recipients():
            yield warning("Mail works, but no admin has an address to be told of a stall at. Give one.")
