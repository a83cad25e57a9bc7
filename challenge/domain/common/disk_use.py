"""Measure how much disk space the site uses.

Sizes come from the database, because listing a bucket is slow.
"""

import shutil
from dataclasses import dataclass

from django.conf import settings
from django.db import connection
from django.db.models import Count, Sum

from challenge.models import Piece, StoredFile

_DATABASE_SIZE = {
    "postgresql": "SELECT pg_database_size(current_database())",
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()",
}


@dataclass(frozen=True)
class DiskUse:
    """The site's disk use: the number of stored files, and the bytes taken by files, uploads and the
    database.
    """

    files: int  # The number of stored files.
    stored: int
    uploads: int  # The chunks of unfinished uploads.
    database: int
    free: int  # `free` and `total` describe the disk that holds this host's data folder.
    total: int


def measure() -> DiskUse:
    files = StoredFile.objects.aggregate(number=Count("*"), bytes=Sum("size", default=0))
    uploads = Piece.objects.aggregate(bytes=Sum("size", default=0))
    with connection.cursor() as cursor:
        cursor.execute(_DATABASE_SIZE[connection.vendor])
        (database,) = cursor.fetchone()
    disk = shutil.disk_usage(settings.DATA)
    return DiskUse(files["number"], files["bytes"], uploads["bytes"], database, disk.free, disk.total)
