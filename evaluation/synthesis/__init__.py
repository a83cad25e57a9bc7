"""The task kind for images that are generated from prompts, and scored against hidden real images."""

from evaluation.synthesis.verifier import Synthesis

__all__ = ["Synthesis"]
