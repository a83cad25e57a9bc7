"""Tables for the files in the storage, and for the cache that the scoring code uses."""

from django.db import models
from django.db.models.functions import Now


class StoredFile(models.Model):
    """A file in the storage, named by its SHA-256 digest.

    The row is written only after the file is stored.
    """

    sha256 = models.CharField(max_length=64, primary_key=True)
    size = models.BigIntegerField()
    created_at = models.DateTimeField(db_default=Now(), editable=False)
    # When a clean-up first found that nothing refers to the file. Storing the same bytes again clears this.
    unwanted_since = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.sha256[:12]

    @property
    def storage_name(self) -> str:
        return f"{self.sha256[:2]}/{self.sha256}"


class CachedValue(models.Model):
    """An entry in the cache that the scoring code shares across all workers."""

    key_sha256 = models.CharField(max_length=64, primary_key=True)
    value = models.BinaryField()

    def __str__(self) -> str:
        return self.key_sha256[:12]
