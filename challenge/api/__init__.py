"""The HTTP API, under /api/v1/."""

from challenge.api.routes import api

__all__ = ["api"]
