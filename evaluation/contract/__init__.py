"""The interface for scoring a kind of task, such as segmentation, and the data types of the scores.

To add a kind, subclass `Verifier` and name the class in an entry point of the group `medalist.verifiers`.
Start with `verifier.py`, which has the five required methods. `capabilities.py` has the optional members.
"""

from evaluation.contract.algorithms import Algorithms, Predictions
from evaluation.contract.algorithms import TableRow as TableRow
from evaluation.contract.charts import Chart as Chart
from evaluation.contract.charts import ConfusionMatrix, LineChart
from evaluation.contract.context import Cache, Context
from evaluation.contract.definitions import Metric, Settings
from evaluation.contract.ground_truth import Case, Manifest, Truth, TruthReport, Votes
from evaluation.contract.ground_truth import Ratings as Ratings
from evaluation.contract.images import CaseImages, ImageGrid, ImageLegend, NoImage, Scan
from evaluation.contract.pooling import CaseColumns, Records, Sample
from evaluation.contract.presets import Preset, RankingRules
from evaluation.contract.problems import BadTruth, Flag, Problem, Unavailable
from evaluation.contract.problems import ScoringFailed as ScoringFailed
from evaluation.contract.records import Details as Details
from evaluation.contract.records import Record as Record
from evaluation.contract.records import Text as Text
from evaluation.contract.records import Values as Values
from evaluation.contract.results import Artifact, CaseResult, Item, Provenance, Result, Scores, Spread
from evaluation.contract.verifier import Verifier

# The manual promises these names. The other imports above are for Medalist's own code, and may change.
__all__ = [
    "Algorithms",
    "Artifact",
    "BadTruth",
    "Cache",
    "Case",
    "CaseColumns",
    "CaseImages",
    "CaseResult",
    "ConfusionMatrix",
    "Context",
    "Flag",
    "ImageGrid",
    "ImageLegend",
    "Item",
    "LineChart",
    "Manifest",
    "Metric",
    "NoImage",
    "Predictions",
    "Preset",
    "Problem",
    "Provenance",
    "RankingRules",
    "Records",
    "Result",
    "Sample",
    "Scan",
    "Scores",
    "Settings",
    "Spread",
    "Truth",
    "TruthReport",
    "Unavailable",
    "Verifier",
    "Votes",
]
