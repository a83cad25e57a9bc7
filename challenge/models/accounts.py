from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    pass


class ApiToken(models.Model):
    """Only the token's SHA-256 is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    sha256 = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name
