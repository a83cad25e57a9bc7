"""A toy task kind whose submission states its own scores, so that a test can set up any leaderboard.

The ground truth gives each case's centre. A submission gives, by case and metric, a number or one per region.
"""

from statistics import fmean

from evaluation.contract import (
    Case,
    CaseResult,
    Manifest,
    Metric,
    Preset,
    RankingRules,
    Scores,
    Settings,
    TruthReport,
    Verifier,
)
from toy_kind.quiz import answers

RANKINGS = {
    "kits": RankingRules(metrics=["dice", "nsd"], tie_breaks=["dice:tumour"], part_columns=["dice"]),
    "autopet": RankingRules(
        metrics=["dice", "fpv", "fnv"], weights={"dice": 0.5, "fpv": 0.25, "fnv": 0.25}, tie_breaks=["dice"]
    ),
    "brats": RankingRules(
        metrics=["nsd", "dice"], scheme="rank-then-mean", rank_within="part", combine_per_case=True
    ),
}


class SheetSettings(Settings):
    preset: str = ""
    regions: list[str] | None = ["kidney", "tumour"]  # With None, the metrics do not declare their parts.


class Sheet(Verifier[SheetSettings]):
    title = "Sheet"
    version = 1
    settings_model = SheetSettings
    presets = {name: Preset(title=name, description="", ranking=rules) for name, rules in RANKINGS.items()}

    def metrics(self, settings, manifest):
        no_parts = settings.regions and ()
        return [
            Metric(name="dice", label="Dice", parts=settings.regions),
            Metric(name="nsd", label="NSD", parts=settings.regions),
            Metric(name="fpv", label="FPV", higher_is_better=False, headline=False, parts=no_parts),
            Metric(
                name="fnv",
                label="FNV",
                higher_is_better=False,
                headline=False,
                parts=no_parts,
                revealing=True,
            ),
        ]

    def ranking(self, settings, manifest):
        return RANKINGS.get(settings.preset)

    def describe(self, truth, settings, context):
        cases = [Case(id=id_, groups={"centre": centre}) for id_, centre in answers(truth).items()]
        return TruthReport(manifest=Manifest(cases=cases))

    def write_sample(self, manifest, settings, folder):
        (folder / "answers.json").write_text("{}")

    def check(self, submission, manifest, settings, context):
        return []

    def score(self, submission, truth, settings, context):
        given, scores = answers(submission), Scores()
        for case in truth.manifest.cases:
            metrics, parts = dict.fromkeys(("dice", "nsd", "fpv", "fnv"), 0), {}
            for name, value in given.get(case.id, {}).items():
                metrics[name] = value
                if isinstance(value, dict):
                    metrics[name] = fmean(each for each in value.values() if each is not None)
                    for region, own in value.items():
                        parts.setdefault(region, {})[name] = own
            scores.cases.append(CaseResult(id=case.id, groups=case.groups, metrics=metrics, parts=parts))
        return scores
