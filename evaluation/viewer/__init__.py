"""Tasks for AI agents that operate a DICOM viewer, with the code that generates their studies and scores
them.

The packages, from the lowest layer up, are `imaging`, `readers` and `audit`, `submission`, `scoring`,
`rules`, `tasks`, `ground_truth`, and then `pipeline` and `generator`.
"""

from evaluation.viewer.verifier import Viewer

__all__ = ["Viewer"]
