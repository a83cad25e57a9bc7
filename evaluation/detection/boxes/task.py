"""The type of detection task in which teams mark lesions or objects with bounding boxes."""

import numpy as np

from evaluation import wording
from evaluation.common.curves import Booleans, ratio, thinned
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
from evaluation.contract.charts import MAX_LINES
from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.boxes import precision
from evaluation.detection.boxes.precision import Bits
from evaluation.detection.boxes.reading import Boxes, BoxTruth, read_submission, read_truth
from evaluation.detection.files.cases import submitted_names
from evaluation.detection.files.truth_files import TruthFiles
from evaluation.detection.task_type import TaskType, each_split_needs, texts_in
from evaluation.intake import Bundle, IntakeError

_AT_THRESHOLD = "map_at_"
_REPORTED_THRESHOLDS = ("0.5", "0.75")


class BoundingBoxes(TaskType):
    """Scores boxes by the average precision, averaged over IoU thresholds and the classes with true boxes."""

    name = "boxes"

    def describe(self, truth: Bundle, context: Context) -> TruthReport:
        files = TruthFiles(truth)
        known = read_truth(files, self.settings)
        with_box = set(known.cases.ids_at(known.boxes.cases[~known.boxes.is_crowd]))
        return known.cases.report(
            {
                "predictions": self.name,
                "class_ids": [*known.classes],
                "class_names": [*known.classes.values()],
            },
            each_split_needs((with_box, "image with a box, so its mAP is undefined")),
            [*known.warnings, *files.unused_warnings(self.name)],
        )

    def metrics(self, manifest: Manifest) -> list[Metric]:
        thresholds, parts = self.settings.iou_thresholds, texts_in(manifest, "class_names")
        if len(thresholds) == 1:
            return [self.pooled("map", f"mAP at IoU {thresholds[0]}", parts=parts)]
        return [
            self.pooled("map", "mAP", parts=parts),
            *(
                self.pooled(f"{_AT_THRESHOLD}{threshold}", f"mAP at IoU {threshold}", parts=parts)
                for threshold in thresholds
                if threshold in _REPORTED_THRESHOLDS
            ),
        ]

    def notes(self, manifest: Manifest) -> str:
        classes = ", ".join(
            wording.as_markdown(id_ if id_ == name else f"{id_} {name}")
            for id_, name in _classes_of(manifest).items()
        )
        normal = wording.as_markdown(self.settings.no_finding_class)
        return (
            "Send one table with the columns `image_id,class_id,score,x_min,y_min,x_max,y_max`, in pixels, "
            "and a row for each box. COCO's list of results in JSON works too, and so does Kaggle's "
            f"`image_id,PredictionString`. At most {self.settings.max_detections:,} boxes count in each "
            f"image and class. The classes are {classes}. "
            + (f"Mark a normal image with the class {normal} and the box 0 0 1 1." if normal else "")
        ).strip()

    def check(self, submission: Bundle, manifest: Manifest, context: Context) -> list[Problem]:
        return self._read(submission, manifest)[1]

    def score(self, submission: Bundle, truth: Truth, context: Context) -> Scores:
        try:
            boxes, warnings = self._read(submission, truth.manifest)
        except IntakeError as error:
            return Scores(problems=[Problem.unreadable(error)])
        known = read_truth(TruthFiles(truth.files), self.settings)
        cases, is_scored = known.cases, known.cases.among(truth.manifest.case_ids)
        boxes = boxes.take(is_scored[boxes.cases])
        thresholds = [float(threshold) for threshold in self.settings.iou_thresholds]
        hits, absorbed = precision.match(
            boxes, known.boxes, thresholds, strict=self.settings.iou_must_be == "above"
        )
        lesions = np.zeros((len(known.classes), len(cases.ids)), np.intp)
        np.add.at(lesions, (known.boxes.classes, known.boxes.cases), ~known.boxes.is_crowd)
        found = np.bincount(boxes.cases[hits & 1 > 0], minlength=len(cases.ids))
        false = np.bincount(boxes.cases[(hits | absorbed) & 1 == 0], minlength=len(cases.ids))
        counts = {"found": found, "missed": lesions.sum(axis=0) - found, "false_positives": false}
        return Scores(
            cases=cases.results(truth, lambda case: {"counts": {k: int(n[case]) for k, n in counts.items()}}),
            records={self.name: _records(known, np.flatnonzero(is_scored), lesions, boxes, hits, absorbed)},
            charts={
                split: [self._chart(known, cases.among(ids), lesions, boxes, hits, absorbed)]
                for split, ids in truth.splits.items()
            },
            problems=warnings,
        )

    def pool(self, metric: str, sample: Sample) -> Floats:
        # The web process imports this module, and must not load Numba.
        from evaluation.detection.boxes.draws import precision_by_class

        thresholds = self.settings.iou_thresholds
        chosen = thresholds if metric == "map" else [metric.removeprefix(_AT_THRESHOLD)]
        bits = [thresholds.index(threshold) for threshold in chosen]
        by_class = precision_by_class(sample, bits, self.settings.interpolation)
        # Sorting makes the sum the same whichever class has which value, so that equal means tie.
        return ratio(np.nansum(np.sort(by_class, axis=0), axis=0), (~np.isnan(by_class)).sum(axis=0))

    def _read(self, submission: Bundle, manifest: Manifest) -> tuple[Boxes, list[Problem]]:
        """Read the boxes that count, and warn if there are others."""
        sent = read_submission(submission, submitted_names(manifest, self.settings), _classes_of(manifest))
        limit = self.settings.max_detections
        kept = precision.best_boxes(sent, limit)
        if not len(sent.cases):
            return kept, [Problem.warning("no-detections", "The submission has no boxes, so it scores 0.")]
        warnings = []
        if sent.rectangles.max() <= 1 and sent.rectangles[:, 2:].min() < 1:
            message = (
                "No box is larger than one pixel, so the coordinates look like fractions of the image. "
                "Unless the task says otherwise, multiply them by the image's width and height."
            )
            warnings.append(Problem.warning("fractions", message))
        if len(kept.cases) < len(sent.cases):
            message = (
                f"Only the {limit:,} best boxes of each image and class count. That leaves out "
                f"{len(sent.cases) - len(kept.cases):,} of the boxes."
            )
            warnings.append(Problem.warning("too-many-boxes", message))
        return kept, warnings

    def _chart(
        self, known: BoxTruth, in_split: Booleans, lesions: Indices, boxes: Boxes, hits: Bits, absorbed: Bits
    ) -> LineChart:
        """Draw the precision-recall curves of the most frequent classes, at the lowest threshold."""
        totals, names = lesions[:, in_split].sum(axis=1), list(known.classes.values())
        frequent = np.argsort(-totals, kind="stable")[: min(MAX_LINES, np.count_nonzero(totals))]
        lines = {}
        for place in sorted(frequent.tolist()):
            rows = (boxes.classes == place) & in_split[boxes.cases]
            best = precision.curve(hits[rows], absorbed[rows])
            true = np.arange(1, len(best) + 1)
            steps = np.column_stack([true - 1, true]).ravel() / totals[place]
            lines[names[place]] = thinned(steps, np.repeat(best, 2)) if len(true) else [(0.0, 0.0)]
        shown = f" of the {MAX_LINES} most frequent classes" if np.count_nonzero(totals) > MAX_LINES else ""
        return LineChart(
            title="Precision-recall curves",
            caption=(
                f"The interpolated precision{shown}, at the IoU threshold {self.settings.iou_thresholds[0]}."
            ),
            x_label="Recall",
            y_label="Precision",
            lines=lines,
        )


def _classes_of(manifest: Manifest) -> dict[str, str]:
    return dict(zip(texts_in(manifest, "class_ids"), texts_in(manifest, "class_names"), strict=True))


def _records(
    known: BoxTruth, scored: Indices, lesions: Indices, boxes: Boxes, hits: Bits, absorbed: Bits
) -> Records:
    """Build each class's rows: its predicted boxes by falling score, then each image's number of true boxes.

    Every image has a row in every class, even with 0 true boxes. A Result says how many cases have rows in a
    class, and a team could otherwise tell from that whether an image in which it put a box has a true one.
    """
    names = list(known.classes.values())
    classes = np.concatenate([boxes.classes, np.repeat(np.arange(len(names), dtype=np.intp), len(scored))])
    order = np.argsort(classes, kind="stable")
    padding = (0, len(names) * len(scored))
    true_boxes = np.pad(lesions[:, scored].ravel(), (len(hits), 0))[order]
    return Records(
        cases=known.cases.ids_at(np.concatenate([boxes.cases, np.tile(scored, len(names))])[order]),
        columns={
            "class": classes[order].astype(np.int32),
            "lesions": true_boxes,
            "hits": np.pad(hits, padding)[order],
            "absorbed": np.pad(absorbed, padding)[order],
        },
        parts=[names[place] for place in classes[order].tolist()],
        sizes=true_boxes,
    )
