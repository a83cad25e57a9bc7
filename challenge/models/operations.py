"""Tables for the site's own bookkeeping: an id that ties the database to its file storage, and counts for
rate limits.
"""

import uuid

from django.db import models


class Pairing(models.Model):
    """A random id that is also written into the file storage, to tie the two together.

    There is at most one row.
    """

    mark = models.UUIDField(default=uuid.uuid4)
    written = models.BooleanField(default=False)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_pairing")]

    def __str__(self) -> str:
        return self.mark.hex


class Tally(models.Model):
    """The number of costly requests of one kind that a caller has made in one minute, across all web
    processes.
    """

    key = models.CharField(max_length=100, primary_key=True)
    minute = models.BigIntegerField()
    count = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.key
