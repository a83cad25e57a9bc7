"""The scoring code for tasks in which teams write image prompts.

Libraries and models load only when needed.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluation import wording
from evaluation.contract import (
    Case,
    CaseResult,
    Context,
    Details,
    Item,
    Manifest,
    Metric,
    Problem,
    Result,
    Scores,
    Truth,
    TruthReport,
    Votes,
)
from evaluation.intake import Bundle
from evaluation.pipeline.scoring import has_error
from evaluation.prompts import baseline as starter
from evaluation.prompts.settings import PromptSettings
from evaluation.prompts.targets import PromptTarget, read_targets, target_id
from evaluation.synthesis import holds
from evaluation.synthesis.image_verifier import ImageVerifier, small_sample_warnings
from evaluation.synthesis.settings import DINOV2

if TYPE_CHECKING:
    from evaluation.prompts.probe import LinearProbe
    from evaluation.synthesis.measuring import Measurements

_THUMBNAIL_SIDE = 160
_RATING_PICTURE_SIDE = 640


class Prompts(ImageVerifier[PromptSettings]):
    """Scores image prompts by whether the generated images show the requested subject, and by their
    shortness.
    """

    title = "Prompt generation"
    version = 2
    settings_model = PromptSettings
    rated = True
    submission_format = (
        "An archive with `prompts.csv`, which gives your prompt for each target (a subject that the images "
        "must show), and a folder for each target with the images that your model made from that prompt. "
        "PNG, JPEG, WebP, TIFF and BMP are read."
    )
    submission_example = (
        "submission.zip\n  prompts.csv     target,prompt\n  z-line/1.png\n  z-line/2.png\n  …"
    )
    truth_format = (
        "An archive with `targets.csv`, which lists the subjects that teams must generate images of; a "
        "folder for each hidden set of real images to compare them with, such as `references/single/`; and "
        "the development set, with its images in `known/` and their labels in `prompt-gt.csv`."
    )
    truth_starters = (Path(__file__).with_name("targets.csv"),)
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    panel_shows = ("groups", "cases")
    cases_per_page = 20

    def metrics(self, settings: PromptSettings, manifest: Manifest) -> list[Metric]:
        return [
            *(Metric(name=name, label=name.capitalize()) for name in ("score", "accuracy", "conciseness")),
            *(
                Metric(
                    name=name, label=name.capitalize(), higher_is_better=False, headline=False, caveat=True
                )
                for name in ("provisional", "unrated")
            ),
            *(each.model_copy(update={"headline": False}) for each in super().metrics(settings, manifest)),
        ]

    def case_id(self, text: str) -> str:
        return text.strip().replace("\\", "/") if set("./\\") & set(text) else target_id(text)

    def describe(self, truth: Bundle, settings: PromptSettings, context: Context) -> TruthReport:
        targets = read_targets(truth)
        # Errors in the ground truth should come before minutes of encoding, so the probes are added
        # afterwards.
        unprobed = [_case(target, None, settings) for target in targets]
        report = self._report(truth, unprobed, settings.images_per_target, settings, context)
        encoders = self._encoders(settings, None, context)
        from evaluation.prompts.probe import fit_all

        probes, warnings = fit_all(truth, targets, truth.digests, encoders)
        cases = [_case(target, probes.get(target.id), settings) for target in targets]
        if without_probe := [case.id for case in cases if not case.details["probed"]]:
            effect = (
                "no submission has a score" if len(without_probe) == len(cases) else "they count for nobody"
            )
            message = (
                "No reliable automatic classifier could be trained on the labelled images for "
                f"{wording.listing(without_probe)}, so {effect} until you have rated the images that teams "
                "submit for them."
            )
            warnings.append(Problem.warning("no-probe", message))
        manifest = report.manifest.model_copy(update={"cases": cases})
        return replace(report, manifest=manifest, warnings=[*report.warnings, *warnings])

    def write_sample(self, manifest: Manifest, settings: PromptSettings, folder: Path) -> None:
        starter.write_submission(_inputs(manifest, settings), folder)

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: PromptSettings, folder: Path) -> None:
        (folder / "targets.json").write_text(json.dumps(_inputs(manifest, settings), indent=1), "utf-8")

    def notes(self, manifest: Manifest, settings: PromptSettings) -> str:
        rows = (
            f"| `{case.id}` | {wording.as_markdown(str(case.details['description']))} | "
            f"{case.details['par']} | {'yes' if case.details['probed'] else 'no'} |\n"
            for case in manifest.cases
        )
        return (
            f"Send {wording.count(settings.images_per_target, 'image')} for each target. A prompt longer "
            "than its par loses conciseness, and one that raters find not to ask for its target loses all "
            "of it. Until the organizers have rated a submission, only the targets that have a probe can "
            f"earn credit.{holds.describe_rules(settings, has_targets=True)}\n\n| Target | Its images must "
            f"show | Par, in words | Probe |\n|---|---|---|---|\n{''.join(rows)}"
        )

    def check(
        self, submission: Bundle, manifest: Manifest, settings: PromptSettings, context: Context
    ) -> list[Problem]:
        from evaluation.prompts.submitted_prompts import read_submission
        from evaluation.synthesis.checking import check_images

        submitted = read_submission(submission, manifest, images_each=settings.images_per_target)
        return submitted.problems + check_images(submission, submitted.case_of, context, rules=settings)

    def score(self, submission: Bundle, truth: Truth, settings: PromptSettings, context: Context) -> Scores:
        from evaluation.prompts.submitted_prompts import read_submission

        submitted = read_submission(submission, truth.manifest, images_each=settings.images_per_target)
        if has_error(submitted.problems):
            return Scores(problems=self.check(submission, truth.manifest, settings, context))
        encoders = self._encoders(settings, truth.models, context)
        from evaluation.prompts.probe import fit_all
        from evaluation.synthesis.measuring import measure

        measured = measure(
            submission,
            submitted.case_of,
            truth,
            settings,
            encoders,
            sides=[_THUMBNAIL_SIDE, _RATING_PICTURE_SIDE],
        )
        problems = submitted.problems + measured.problems
        if has_error(problems):
            return Scores(problems=problems)
        probes, _ = fit_all(truth.files, read_targets(truth.files), truth.digests, encoders)
        cases = [
            _score_target(
                case,
                submitted.prompts[case.id],
                {row: name for row, (name, id_) in enumerate(submitted.case_of.items()) if id_ == case.id},
                measured,
                probes[case.id] if case.details["probed"] else None,
                truth.ratings.get(case.id, {}),
                settings,
            )
            for case in truth.manifest.cases
        ]
        problems += [*_unrated_warnings(cases), *_rejected_prompt_warnings(cases)]
        problems += small_sample_warnings(len(measured.images), truth.manifest)
        return Scores(
            cases=cases,
            sets=measured.sets,
            problems=problems,
            flags=measured.flags,
            artifacts=measured.artifacts,
        )

    def items(self, result: Result) -> list[Item]:
        from evaluation.prompts.target_scores import prompt_key

        items = []
        for case in result.cases:
            details: dict[str, Any] = case.details
            description, prompt = details["description"], details["prompt"]
            items += [
                Item(
                    case=case.id,
                    key=image["sha256"],
                    question=f"Does this image show {description}?",
                    picture=image["large"],
                )
                for image in details["images"]
            ]
            items.append(
                Item(
                    case=case.id,
                    key=prompt_key(prompt),
                    question=f"Does this prompt ask for {description}?",
                    text=prompt,
                )
            )
        return items


def _case(target: PromptTarget, probe: "LinearProbe | None", settings: PromptSettings) -> Case:
    details: Details = {
        "description": target.description,
        "par": target.par,
        "probe_accuracy": probe.balanced_accuracy if probe else None,
        "probed": probe is not None and probe.balanced_accuracy >= settings.probe_accuracy,
    }
    identity = hashlib.sha256(json.dumps(sorted(target.facts)).encode()).hexdigest()[:16]
    return Case(id=target.id, groups={"category": target.category}, details=details, identity=identity)


def _inputs(manifest: Manifest, settings: PromptSettings) -> list[dict[str, object]]:
    return [
        {"target": case.id, **case.groups, "images": settings.images_per_target}
        | {name: case.details[name] for name in ("description", "par")}
        for case in manifest.cases
    ]


def _score_target(
    case: Case,
    prompt: str,
    files: Mapping[int, str],
    measured: "Measurements",
    probe: "LinearProbe | None",
    ratings: Mapping[str, Votes],
    settings: PromptSettings,
) -> CaseResult:
    """Score a submission's prompt and generated images for one subject that teams were asked to draw.

    `files` has those images' file names, keyed by their row number in the feature matrix of `measured`.
    """
    from evaluation.prompts import target_scores
    from evaluation.prompts.submitted_prompts import count_words

    images = [measured.images[name] for name in files.values()]
    verdicts = [
        target_scores.ImageCredit.of(
            ratings.get(image.sha256), probe.predict(measured.features[DINOV2][row]) if probe else None
        )
        for row, image in zip(files, images, strict=True)
    ]
    metrics = target_scores.score_target(
        prompt,
        verdicts,
        par=int(str(case.details["par"])),
        prompt_votes=ratings.get(target_scores.prompt_key(prompt)),
        counted=target_scores.is_scored(ratings, has_probe=probe is not None),
        weight=settings.conciseness_weight,
    )
    details: Details = case.details | {"prompt": prompt, "words": count_words(prompt)}
    details["images"] = [
        {
            "sha256": image.sha256,
            "credit": None if verdict.source == "rated" else verdict.credit,
            "source": verdict.source,
            "picture": image.pictures[_THUMBNAIL_SIDE],
            "large": image.pictures[_RATING_PICTURE_SIDE],
        }
        for image, verdict in zip(images, verdicts, strict=True)
    ]
    # A team that knew which images had passed could send just those again.
    rated: Details = {
        image.sha256: verdict.credit
        for image, verdict in zip(images, verdicts, strict=True)
        if verdict.source == "rated"
    }
    return CaseResult(id=case.id, groups=case.groups, metrics=metrics, details=details, revealing=rated)


def _unrated_warnings(cases: list[CaseResult]) -> Iterator[Problem]:
    for case in cases:
        if case.metrics["unrated"] and case.metrics["accuracy"] is not None:
            message = (
                f"{case.id} cannot be rated automatically, so its images earn nothing until the "
                "organizers have rated them."
            )
            yield Problem.warning("unrated", message, case=case.id)


def _rejected_prompt_warnings(cases: list[CaseResult]) -> Iterator[Problem]:
    for case in cases:
        if case.metrics["conciseness"] == 0:  # Length alone never brings it down to 0.
            message = (
                f"The human raters did not agree that your prompt for {case.id} asks for "
                f"{case.details['description']}, so it earns no points for conciseness. Name that subject "
                "in the prompt."
            )
            yield Problem.warning("rejected-prompt", message, case=case.id)
