"""The task kind `program`, which is scored by the organizers' own script or image, in the sandbox."""

from evaluation.program.verifier import Program

__all__ = ["Program"]
