import uuid

from django.db import models


class Pairing(models.Model):
    """The mark that this database has left in its storage. At most one row."""

    mark = models.UUIDField(default=uuid.uuid4)
    written = models.BooleanField(default=False)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_pairing")]

    def __str__(self) -> str:
        return self.mark.hex


class Tally(models.Model):
    """How many costly requests of one sort a caller has made in one minute, over all web processes."""

    key = models.CharField(max_length=100, primary_key=True)
    minute = models.BigIntegerField()
    count = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.key
