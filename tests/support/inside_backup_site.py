"""Functions that the tests of backups run inside a site's database and storage."""

import hashlib
import json
import os
import sys
import time
from contextlib import suppress
from datetime import timedelta
from itertools import count, takewhile
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "challenge.settings"
django.setup()

from allauth.mfa.totp.internal.auth import TOTP  # noqa: E402
from django.core.files.base import ContentFile  # noqa: E402
from django.core.files.storage import default_storage  # noqa: E402

from challenge.domain.common import files  # noqa: E402
from challenge.domain.forum import posting  # noqa: E402
from challenge.domain.operations import cleaning  # noqa: E402
from challenge.domain.submissions import attachments  # noqa: E402
from challenge.infrastructure import database  # noqa: E402
from challenge.models import AuditEvent, Challenge, Phase, Submission, User  # noqa: E402


def add_organizer(password, totp_key):
    olga = User.objects.create_user("olga", password=password)
    Challenge.objects.get().organizers.add(olga)
    TOTP.activate(olga, totp_key)
    phase = Phase.objects.first()
    attachments.add(phase, title="Data", by=olga, content=ContentFile(bytes(range(256)), "data.bin"))
    posting.announce(phase.challenge, title="Grüße", text="Welcome.", by=olga)


def records():
    events = AuditEvent.objects.order_by("pk")
    runs = Submission.objects.select_related("file")
    return {
        "audit": [
            *events.values(*(f.attname for f in AuditEvent._meta.fields), "text__reason", "text__changes")
        ],
        "runs": {str(run.pk): hashlib.sha256(files.open_stored(run.file).read()).hexdigest() for run in runs},
    }


def flip(sha256):
    name = f"{sha256[:2]}/{sha256}"
    with default_storage.open(name) as stream:
        data = bytearray(stream.read())
    data[0] ^= 1
    default_storage.save(name, ContentFile(bytes(data)))


def keep_cleaning(until):
    """Store files and clean until the file `until` exists, and return how many files were removed.

    One file of each round has bytes that a submission may soon have too, which races with the cleaning.
    """
    removed = 0
    for number in takewhile(lambda _: not Path(until).exists(), count()):
        files.store(ContentFile(str(100 + 3 * number).encode()))
        files.store(ContentFile(f"unwanted {number}".encode()))
        with suppress(database.Locked):
            if gone := cleaning.clean(grace=timedelta(seconds=15)).removed:
                removed += gone
                Path(f"{until}.removed").touch()
        time.sleep(0.1)
    return removed


print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2])), default=str))
