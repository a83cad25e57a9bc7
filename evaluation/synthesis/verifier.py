"""The scoring code for image synthesis tasks. Its libraries and models load only when a method needs them."""

import hashlib
import json
from pathlib import Path

from evaluation.contract import Case, CaseResult, Context, Manifest, Problem, Scores, Truth, TruthReport
from evaluation.intake import Bundle
from evaluation.pipeline.scoring import has_error
from evaluation.synthesis import baseline as starter
from evaluation.synthesis import holds
from evaluation.synthesis.image_verifier import ImageVerifier, small_sample_warnings
from evaluation.synthesis.prompt_list import read_prompts
from evaluation.synthesis.settings import ImageSettings

_THUMBNAIL_SIDE = 192


class Synthesis(ImageVerifier[ImageSettings]):
    """Scores one generated image per prompt against hidden real images, by FID and related metrics."""

    title = "Image synthesis"
    version = 2
    settings_model = ImageSettings
    submission_format = (
        "An archive with one image for each prompt, named by the prompt's index, such as `1.png`, "
        "`0001.png` or `img_1.png`. The numbering may also start at 0. PNG, JPEG, WebP, TIFF and BMP are "
        "read, up to 4,096×4,096 pixels. Send the images as your model made them: resizing or compressing "
        "them changes the score."
    )
    submission_example = "submission.zip\n  0001.png\n  0002.png\n  …"
    truth_format = (
        "An archive with `prompts.txt`, which has a prompt on each line; a folder for each hidden set of "
        "real images that submissions are compared with, such as `references/single/`; and `known/`, with "
        "any other real images that submissions should be checked for copies of."
    )
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    cases_per_page = 60

    def case_id(self, text: str) -> str:
        text = text.strip()
        if text.isdecimal():
            return text.lstrip("0") or "0"
        return text.replace("\\", "/")

    def describe(self, truth: Bundle, settings: ImageSettings, context: Context) -> TruthReport:
        cases = [
            Case(
                id=str(index),
                details={"prompt": prompt},
                identity=hashlib.sha256(prompt.encode()).hexdigest()[:16],
            )
            for index, prompt in read_prompts(truth).items()
        ]
        return self._report(truth, cases, 1, settings, context)

    def write_sample(self, manifest: Manifest, settings: ImageSettings, folder: Path) -> None:
        for case in manifest.cases:
            (folder / f"{int(case.id):04}.png").write_bytes(
                starter.generate(str(case.details["prompt"]), case.id)
            )

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: ImageSettings, folder: Path) -> None:
        prompts = [{"index": int(case.id), "prompt": case.details["prompt"]} for case in manifest.cases]
        (folder / "prompts.json").write_text(json.dumps(prompts, indent=1), "utf-8")

    def notes(self, manifest: Manifest, settings: ImageSettings) -> str:
        prompts = f"There are {len(manifest.cases):,} prompts, in the starter kit's `inputs/prompts.json`."
        return prompts + holds.describe_rules(settings, has_targets=False)

    def check(
        self, submission: Bundle, manifest: Manifest, settings: ImageSettings, context: Context
    ) -> list[Problem]:
        from evaluation.synthesis.checking import check_images
        from evaluation.synthesis.file_numbers import match_images

        case_of, problems = match_images(submission, manifest)
        return problems + check_images(submission, case_of, context, rules=settings)

    def score(self, submission: Bundle, truth: Truth, settings: ImageSettings, context: Context) -> Scores:
        from evaluation.synthesis.file_numbers import match_images

        case_of, problems = match_images(submission, truth.manifest)
        if has_error(problems):
            return Scores(problems=self.check(submission, truth.manifest, settings, context))
        encoders = self._encoders(settings, truth.models, context)
        from evaluation.synthesis.measuring import measure

        measured = measure(submission, case_of, truth, settings, encoders, sides=[_THUMBNAIL_SIDE])
        problems += measured.problems
        if has_error(problems):
            return Scores(problems=problems)
        cases = [
            CaseResult(
                id=case.id,
                details={
                    "prompt": case.details["prompt"],
                    "picture": measured.images[name].pictures[_THUMBNAIL_SIDE],
                    "repeats": case_of.get(measured.repeats.get(name, "")),
                },
            )
            for name, case in zip(case_of, truth.manifest.cases, strict=True)
        ]
        problems += small_sample_warnings(len(cases), truth.manifest)
        return Scores(
            cases=cases,
            sets=measured.sets,
            problems=problems,
            flags=measured.flags,
            artifacts=measured.artifacts,
        )
