"""Two toy task kinds with pooled metrics. Both read `cases.json`, which has an entry for each case."""

import json

import numpy as np

from evaluation.contract import (
    Case,
    CaseColumns,
    CaseResult,
    Manifest,
    Metric,
    Records,
    Scores,
    Settings,
    TruthReport,
    Verifier,
)
from evaluation.intake import read_json


def cases_in(files):
    return read_json(files, files.find("cases.json").name)


class _OfCases(Verifier[Settings]):
    version = 1
    settings_model = Settings

    def describe(self, truth, settings, context):
        cases = [Case(id=id_, groups=case.get("groups", {})) for id_, case in cases_in(truth).items()]
        return TruthReport(manifest=Manifest(cases=cases))

    def write_sample(self, manifest, settings, folder):
        (folder / "cases.json").write_text(json.dumps({case.id: self.blank for case in manifest.cases}))

    def check(self, submission, manifest, settings, context):
        return []


class Volumes(_OfCases):
    """Dice of organs that are given by their volumes. The smaller of two volumes lies inside the larger."""

    title = "Volumes"
    blank = {}

    def metrics(self, settings, manifest):
        return [
            Metric(name="pooled_dice", label="Pooled Dice", aggregation="pooled", of="overlap"),
            Metric(name="dice", label="Dice", aggregation="part-mean"),
        ]

    def score(self, submission, truth, settings, context):
        given, right = cases_in(submission), cases_in(truth.files)
        cases, rows = [], []
        for case in truth.manifest.cases:
            parts = {}
            for organ, volume in right[case.id]["organs"].items():
                predicted = given[case.id].get(organ, 0)
                shared, summed = min(volume, predicted), volume + predicted
                parts[organ] = {"dice": 2 * shared / summed if summed else None}
                rows.append((case.id, organ, shared, summed, volume))
            known = [values["dice"] for values in parts.values() if values["dice"] is not None]
            metrics = {"dice": sum(known) / len(known) if known else None}
            cases.append(CaseResult(id=case.id, groups=case.groups, metrics=metrics, parts=parts))
        ids, organs, shared, summed, volumes = zip(*rows, strict=True)
        overlap = Records(
            cases=ids, parts=organs, columns={"shared": shared, "summed": summed}, sizes=volumes
        )
        return Scores(cases=cases, records={"overlap": overlap})

    def pool(self, metric, sample, settings):
        return sample.mean_over_parts(
            lambda organ: 2 * organ.total("shared") / organ.total("summed"), skip_undefined=True
        )


class Screening(_OfCases):
    """AUROC of one score for each case, with patients as units and without any `CaseResult`."""

    title = "Screening"
    blank = 0

    def metrics(self, settings, manifest):
        return [Metric(name="auroc", label="AUROC", aggregation="pooled")]

    def score(self, submission, truth, settings, context):
        given, right = cases_in(submission), cases_in(truth.files)
        ids = sorted((case.id for case in truth.manifest.cases), key=given.get)
        columns = {"score": [given[id_] for id_ in ids], "positive": [right[id_]["positive"] for id_ in ids]}
        cases = CaseColumns(
            ids=ids,
            units=[right[id_].get("patient", id_) for id_ in ids],
            weights=[right[id_].get("weight", 1) for id_ in ids],
            groups={"site": [right[id_].get("site") for id_ in ids]},
        )
        records = Records(cases=ids, columns=columns, classes=columns["positive"])
        return Scores(case_columns=cases, records={"auroc": records})

    def pool(self, metric, sample, settings):
        scores, is_positive = sample.columns["score"], sample.columns["positive"].astype(bool)
        positives, negatives = sample.where(is_positive).weights, sample.where(~is_positive).weights
        below = np.zeros((len(negatives) + 1, negatives.shape[1]))
        np.cumsum(negatives, axis=0, out=below[1:])
        lower, upper = (
            np.searchsorted(scores[~is_positive], scores[is_positive], side) for side in ("left", "right")
        )
        pairs_in_order = np.einsum("rd,rd->d", positives, below[lower] + below[upper]) / 2
        return pairs_in_order / (positives.sum(axis=0) * below[-1])
