"""The type of detection task in which teams mark lesions with points."""

from collections.abc import Sequence

import numpy as np

from evaluation import wording
from evaluation.common.curves import Booleans, highest_first, thinned
from evaluation.contract import (
    Context,
    LineChart,
    Manifest,
    Metric,
    Problem,
    Records,
    Sample,
    Scores,
    Truth,
    TruthReport,
)
from evaluation.contract.pooling import Floats
from evaluation.detection.files.cases import submitted_names
from evaluation.detection.files.truth_files import TruthFiles
from evaluation.detection.points import froc
from evaluation.detection.points.reading import Marks, read_marks, read_truth
from evaluation.detection.task_type import TaskType, each_split_needs, texts_in
from evaluation.intake import Bundle, IntakeError

_SENSITIVITY = "sensitivity_at_"


class Points(TaskType):
    """Scores points by the sensitivity at some false-positive rates, and by their mean, the CPM."""

    name = "points"

    def describe(self, truth: Bundle, context: Context) -> TruthReport:
        files = TruthFiles(truth)
        known = read_truth(files, self.settings)
        with_lesion = set(known.cases.ids_at(known.lesions.cases))
        return known.cases.report(
            {"predictions": self.name, "axes": [*"xyz"[: known.lesions.centres.shape[1]]]},
            each_split_needs((with_lesion, "case with a lesion, so its sensitivity is undefined")),
            files.unused_warnings(self.name),
        )

    def metrics(self, manifest: Manifest) -> list[Metric]:
        return [
            self.pooled("cpm", "CPM"),
            *(
                self.pooled(f"{_SENSITIVITY}{rate}", f"Sensitivity at {rate} FP/scan", headline=False)
                for rate in self.settings.false_positive_rates
            ),
        ]

    def notes(self, manifest: Manifest) -> str:
        axes = texts_in(manifest, "axes")
        return (
            f"Send one table with the columns `image_id,{','.join(axes)},score`, and a row for each mark. "
            "LUNA16's column names work too. "
            f"{'Give world coordinates in millimetres. ' if len(axes) == 3 else ''}"
            "A mark finds a lesion if it lies within the lesion's radius, and a higher score means more "
            f"certain. At most {self.settings.max_detections:,} marks count in each scan, and a scan needs "
            "none. The CPM is the mean sensitivity at "
            f"{', '.join(self.settings.false_positive_rates)} false positives per scan."
        )

    def check(self, submission: Bundle, manifest: Manifest, context: Context) -> list[Problem]:
        return self._read(submission, manifest)[1]

    def score(self, submission: Bundle, truth: Truth, context: Context) -> Scores:
        try:
            marks, warnings = self._read(submission, truth.manifest)
        except IntakeError as error:
            return Scores(problems=[Problem.unreadable(error)])
        known = read_truth(TruthFiles(truth.files), self.settings)
        cases, lesion_cases = known.cases, known.lesions.cases
        matches = froc.match(marks, known.lesions, known.excluded)
        by_case = {
            "found": lesion_cases[matches.hits > 0],
            "missed": lesion_cases[matches.hits == 0],
            "false_positives": marks.cases[matches.is_false],
            "excluded": marks.cases[matches.is_excluded],
            "repeats": np.repeat(lesion_cases, np.maximum(matches.hits - 1, 0)),
        }
        counts = {
            name: np.bincount(each, minlength=len(cases.ids)).tolist() for name, each in by_case.items()
        }

        row_cases = np.concatenate([lesion_cases, marks.cases[matches.is_false]])
        scores = np.concatenate([matches.best_scores, marks.scores[matches.is_false]])
        rows = highest_first(scores)
        rows = rows[cases.among(truth.manifest.case_ids)[row_cases[rows]]]
        row_cases, scores, is_lesion = row_cases[rows], scores[rows], rows < len(lesion_cases)
        charts = {}
        for split, ids in truth.splits.items():
            in_split = cases.among(ids)[row_cases]
            charts[split] = [self._chart(scores[in_split], is_lesion[in_split], scans=len(ids))]
        records = Records(
            cases=cases.ids_at(row_cases),
            columns={"score": scores, "is_lesion": is_lesion},
            classes=is_lesion,
            sizes=is_lesion,
        )
        return Scores(
            cases=cases.results(
                truth, lambda case: {"counts": {name: n[case] for name, n in counts.items()}}
            ),
            records={self.name: records},
            charts=charts,
            problems=warnings,
        )

    def pool(self, metric: str, sample: Sample) -> Floats:
        rates = self._rates if metric == "cpm" else [float(metric.removeprefix(_SENSITIVITY))]
        scores, is_lesion = sample.columns["score"], sample.columns["is_lesion"].astype(bool)
        by_rate = froc.sensitivities(scores, is_lesion, sample.weights, sample.cases, rates)
        return np.asarray(by_rate.mean(axis=0))

    @property
    def _rates(self) -> Sequence[float]:
        return [float(rate) for rate in self.settings.false_positive_rates]

    def _read(self, submission: Bundle, manifest: Manifest) -> tuple[Marks, list[Problem]]:
        """Read the marks that count, and warn if there are others."""
        names, limit = submitted_names(manifest, self.settings), self.settings.max_detections
        sent = read_marks(submission, names, len(texts_in(manifest, "axes")))
        kept = froc.best_marks(sent, limit)
        if not len(sent.cases):
            return kept, [Problem.warning("no-detections", "The submission has no marks, so it scores 0.")]
        if len(kept.cases) == len(sent.cases):
            return kept, []
        message = (
            f"In a scan with more than {limit:,} marks, only those count that score higher than mark number "
            f"{limit + 1:,}. That leaves out {wording.count(len(sent.cases) - len(kept.cases), 'mark')}."
        )
        return kept, [Problem.warning("too-many-marks", message)]

    def _chart(self, scores: Floats, is_lesion: Booleans, *, scans: int) -> LineChart:
        lowest, highest = min(self._rates[0], 0.125), max(self._rates[-1], 8)
        rates = np.union1d(np.geomspace(lowest, highest, 97), self._rates).round(6).clip(1e-6)
        curve = froc.sensitivities(
            scores, is_lesion, np.ones((len(scores), 1)), np.array([float(scans)]), rates.tolist()
        )
        found = int(np.count_nonzero(scores[is_lesion] > -np.inf))
        return LineChart(
            title="FROC curve",
            caption=(
                f"{found:,} of {wording.count(int(is_lesion.sum()), 'lesion')} found, with "
                f"{wording.count(int((~is_lesion).sum()), 'false positive')} in "
                f"{wording.count(scans, 'scan')}."
            ),
            x_label="False positives per scan",
            y_label="Sensitivity",
            lines={"Lesions": thinned(rates, curve[:, 0])},
            log_x=True,
        )
