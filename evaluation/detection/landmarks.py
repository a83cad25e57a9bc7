"""The type of detection task in which teams place named landmarks in each image."""

from dataclasses import dataclass

import numpy as np

from evaluation import wording
from evaluation.common.curves import Booleans, ratio, thinned
from evaluation.contract import (
    BadTruth,
    Context,
    Details,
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
from evaluation.contract.pooling import Floats, Indices
from evaluation.detection.files.cases import (
    Cases,
    alike_warnings,
    case_columns,
    read_cases,
    submitted_cases,
    submitted_names,
)
from evaluation.detection.files.names import Names, natural_order
from evaluation.detection.files.tables import Table, X, Y, Z, key_of, submitted_table
from evaluation.detection.files.truth_files import LANDMARK, TruthFiles
from evaluation.detection.settings import DetectionSettings
from evaluation.detection.task_type import TaskType, each_split_needs, texts_in
from evaluation.intake import Bundle, IntakeError
from evaluation.intake.tables import MAX_ROWS

PIXEL_SIZE = "mm_per_pixel|pixel_spacing|pixel_size|spacing|scale"


@dataclass(frozen=True)
class LandmarkTruth:
    cases: Cases
    landmarks: list[str]
    positions: Floats  # Cases × landmarks × axes, with NaN for a landmark that an image lacks.
    mm_per_pixel: Floats  # For each case.


class Landmarks(TaskType):
    """Scores landmarks by the mean radial error (MRE), and by the successful detection rates (SDR)."""

    name = "landmarks"

    def describe(self, truth: Bundle, context: Context) -> TruthReport:
        files = TruthFiles(truth)
        known = _read_truth(files, self.settings)
        annotated = np.flatnonzero(~np.isnan(known.positions).all(axis=(1, 2)))
        axes = "xyz"[: known.positions.shape[2]]
        return known.cases.report(
            {"predictions": self.name, "axes": [*axes], "landmarks": [*known.landmarks]},
            each_split_needs((set(known.cases.ids_at(annotated)), "image with a landmark to measure")),
            [
                *files.unused_warnings(self.name),
                *alike_warnings(Names(known.landmarks), "landmarks"),
                *_placeholder_warnings(known),
            ],
        )

    def metrics(self, manifest: Manifest) -> list[Metric]:
        parts = texts_in(manifest, "landmarks")
        return [
            self.pooled("mre", "MRE (mm)", parts=parts, higher_is_better=False),
            *(
                self.pooled(f"sdr_{mm}mm", f"SDR at {mm} mm", parts=parts)
                for mm in self.settings.distances_mm
            ),
        ]

    def notes(self, manifest: Manifest) -> str:
        landmarks = ", ".join(map(wording.as_markdown, texts_in(manifest, "landmarks")))
        return (
            f"Send one table with the columns `image_id,landmark,{','.join(texts_in(manifest, 'axes'))}`, "
            "and a row for every landmark in every image. A landmark that an image does not show is not "
            f"scored, but needs a position too. The landmarks are {landmarks}."
        )

    def check(self, submission: Bundle, manifest: Manifest, context: Context) -> list[Problem]:
        self._read(submission, manifest)
        return []

    def score(self, submission: Bundle, truth: Truth, context: Context) -> Scores:
        try:
            positions = self._read(submission, truth.manifest)
        except IntakeError as error:
            return Scores(problems=[Problem.unreadable(error)])
        known = _read_truth(TruthFiles(truth.files), self.settings)
        errors = np.linalg.norm(positions - known.positions, axis=2) * known.mm_per_pixel[:, None]
        is_measured = ~np.isnan(errors) & known.cases.among(truth.manifest.case_ids)[:, None]
        landmarks, cases = np.nonzero(is_measured.T)

        def summary(case: int) -> Details:
            if not is_measured[case].any():
                return {}
            worst = int(np.nanargmax(errors[case]))
            mean, largest = float(np.nanmean(errors[case])), float(errors[case, worst])
            return {"errors": {"mean_mm": mean, "largest_mm": largest, "landmark": known.landmarks[worst]}}

        records = Records(
            cases=known.cases.ids_at(cases),
            columns={"error_mm": errors[cases, landmarks]},
            parts=[known.landmarks[place] for place in landmarks.tolist()],
        )
        return Scores(
            cases=known.cases.results(truth, summary),
            records={self.name: records},
            charts={
                split: [self._chart(errors[is_measured & known.cases.among(ids)[:, None]])]
                for split, ids in truth.splits.items()
            },
        )

    def pool(self, metric: str, sample: Sample) -> Floats:
        errors = sample.columns["error_mm"]
        measured = sample.total(np.ones(len(errors)))
        if metric == "mre":
            return ratio(sample.total(errors), measured)
        distance = float(metric.removeprefix("sdr_").removesuffix("mm"))
        return ratio(sample.total(self._is_within(errors, distance)), measured)

    def _is_within(self, errors: Floats, distance: float) -> Booleans:
        return errors < distance if self.settings.distance_must_be == "below" else errors <= distance

    def _read(self, submission: Bundle, manifest: Manifest) -> Floats:
        """Read a submission as cases × landmarks × axes, or raise IntakeError.

        Every landmark is required, because asking only for those in the ground truth would reveal them.
        """
        names, landmarks = submitted_names(manifest, self.settings), Names(texts_in(manifest, "landmarks"))
        axes = [X, Y, Z][: len(texts_in(manifest, "axes"))]
        table = Table.read(submitted_table(submission), [LANDMARK, *axes])
        positions = _positions(table, submitted_cases(table, names), len(names.names), landmarks, axes)
        is_scored = np.isin(names.names, manifest.case_ids)
        missing = np.argwhere(np.isnan(positions[:, :, 0]) & is_scored[:, None])
        if len(missing):
            examples = ", ".join(
                f"{landmarks.names[each]} in {names.names[case]}" for case, each in missing[:5]
            )
            message = (
                f"{table.file} lacks {wording.count(len(missing), 'landmark')}, such as {examples}. Give "
                "every landmark a position in every image."
            )
            raise IntakeError("missing-landmark", message, table.file)
        return positions

    def _chart(self, errors: Floats) -> LineChart:
        distances = np.linspace(0, 2.5 * float(self.settings.distances_mm[-1]), 101)
        return LineChart(
            title="Landmarks within each distance",
            caption=f"Of {wording.count(len(errors), 'landmark')} in all.",
            x_label="Distance (mm)",
            y_label="Share of landmarks",
            lines={"Landmarks": thinned(distances, [self._is_within(errors, mm).mean() for mm in distances])},
        )


def _read_truth(files: TruthFiles, settings: DetectionSettings) -> LandmarkTruth:
    """Read a ground truth of landmarks, or raise BadTruth or IntakeError."""
    table = Table.read(files.only("landmarks"), [LANDMARK, X, Y], [Z, PIXEL_SIZE, *case_columns(settings)])
    cases = read_cases(table, files.case_list(), settings, has_every_case=True, extra=[PIXEL_SIZE])
    axes = [X, Y, Z] if table.has(Z) else [X, Y]
    landmarks = Names(sorted(set(table.texts(LANDMARK)) - {""}, key=natural_order))
    if len(landmarks.names) * len(cases.ids) > MAX_ROWS:
        message = (
            f"{table.file} has {len(landmarks.names):,} landmarks and {len(cases.ids):,} images, so a "
            f"submission would be over the limit of {MAX_ROWS:,} rows. Give a landmark one name in all "
            "images."
        )
        raise BadTruth(Problem.error("too-large", message, file=table.file))
    placed = table.take(~table.is_blank(*axes, or_not_available=True))
    placed.refuse(placed.is_blank(LANDMARK), "unknown-landmark", "names no landmark", "Fill it in")
    positions = _positions(placed, cases.of_rows(placed), len(cases.ids), landmarks, axes)
    return LandmarkTruth(cases, landmarks.names, positions, _pixel_sizes(cases, settings))


def _placeholder_warnings(known: LandmarkTruth) -> list[Problem]:
    """Warn of landmarks at -1 on every axis, which is how many annotation tools mark an absent one."""
    if not (count := int((known.positions == -1).all(axis=2).sum())):
        return []
    message = (
        f"The ground truth has {wording.count(count, 'landmark')} at -1 on every axis, which is scored as a "
        "position. If an image lacks a landmark, leave its coordinates empty."
    )
    return [Problem.warning("placeholder", message)]


def _pixel_sizes(cases: Cases, settings: DetectionSettings) -> Floats:
    """Return each image's pixel size: the ground truth's, or else that of the settings."""
    texts = cases.values.get(key_of(PIXEL_SIZE), [""] * len(cases.ids))
    columns = {key_of(PIXEL_SIZE): texts}
    table = Table("In the ground truth,", [f"the image {id_}" for id_ in cases.ids], columns)
    is_given = ~table.is_blank(PIXEL_SIZE)
    if settings.mm_per_pixel is None and not is_given.all():
        message = (
            "The ground truth gives no pixel size for "
            f"{wording.listing(cases.ids_at(np.flatnonzero(~is_given)), 5)}. Add a column mm_per_pixel, or "
            "use the setting mm_per_pixel, which is 1 for coordinates in mm."
        )
        raise BadTruth(Problem.error("pixel-size", message))
    sizes = np.full(len(cases.ids), settings.mm_per_pixel or np.nan, np.float64)
    sizes[is_given] = table.take(is_given).coordinates(PIXEL_SIZE)[:, 0]
    table.refuse(sizes <= 0, "pixel-size", "has {} mm per pixel", "Make it positive", column=PIXEL_SIZE)
    return sizes


def _positions(table: Table, cases: Indices, images: int, landmarks: Names, axes: list[str]) -> Floats:
    """Arrange a table's rows as cases × landmarks × axes, with NaN where there is no row."""
    places = table.find(
        LANDMARK, landmarks, "landmark", f"The landmarks are {wording.listing(landmarks.names)}"
    )
    is_repeat = np.ones(len(table), bool)
    is_repeat[np.unique(cases * len(landmarks.names) + places, return_index=True)[1]] = False
    fault = "places the landmark {} a second time in its image"
    table.refuse(is_repeat, "duplicate", fault, "Keep one row", column=LANDMARK)
    positions = np.full((images, len(landmarks.names), len(axes)), np.nan)
    positions[cases, places] = table.coordinates(*axes)
    return positions
