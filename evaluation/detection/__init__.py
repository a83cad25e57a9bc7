"""The task kind `detection`: points, detection maps, boxes and landmarks."""

from evaluation.detection.verifier import Detection

__all__ = ["Detection"]
