"""The scoring code shared by the two task kinds whose submissions are images: `synthesis` and `prompts`."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, TypeVar

from evaluation import wording
from evaluation.contract import Case, Context, Manifest, Metric, Problem, TruthReport, Verifier
from evaluation.intake import Bundle
from evaluation.synthesis import image_metrics
from evaluation.synthesis.settings import ImageSettings

if TYPE_CHECKING:
    from evaluation.synthesis.features.encoders import EncoderLoader, Encoders

ImageSettingsT = TypeVar("ImageSettingsT", bound=ImageSettings)
# Inception has this many features. With fewer images, their covariance matrix is singular.
_MIN_RELIABLE_IMAGES = 2_048


class ImageVerifier(Verifier[ImageSettingsT]):
    """Base class for scoring that compares submitted images with hidden real ones, using
    pretrained encoders.
    """

    algorithms = None  # The images are made from public prompts, so there is no hidden input.
    checks_while_scoring = True
    _loader: "EncoderLoader | None" = None

    def metrics(self, settings: ImageSettingsT, manifest: Manifest) -> list[Metric]:
        from evaluation.synthesis.real_images import set_sizes

        return list(image_metrics.define_metrics(sorted(set_sizes(manifest)), settings))

    def truth_queue(self, settings: ImageSettingsT) -> Literal["cpu", "gpu"]:
        return "gpu"

    def queue(self, settings: ImageSettingsT, manifest: Manifest) -> Literal["cpu", "gpu"]:
        return "gpu"

    def fetch_models(
        self, settings: ImageSettingsT, config: Mapping[str, str], say: Callable[[str], None]
    ) -> None:
        from evaluation.synthesis.features import weights

        weights.fetch_missing(settings, config, say)

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: ImageSettingsT, context: Context
    ) -> list[Problem]:
        """Check every real image of the ground truth, and cache its features so no submission has to wait."""
        from evaluation.synthesis.checking import check_images
        from evaluation.synthesis.measuring import real_features
        from evaluation.synthesis.real_images import RealImages

        real = RealImages.of(truth).without_excluded(settings.exclude, truth)
        problems = check_images(truth, dict.fromkeys([*real.references.values(), *real.known]), context)
        if all(problem.severity != "error" for problem in problems):
            real_features(truth, real, truth.digests, settings, self._encoders(settings, None, context))
        return problems

    def _report(
        self, truth: Bundle, cases: list[Case], images_each: int, settings: ImageSettingsT, context: Context
    ) -> TruthReport:
        from evaluation.synthesis.features import weights
        from evaluation.synthesis.real_images import RealImages

        real = RealImages.of(truth)
        real.require_usable()
        manifest = Manifest(
            cases=cases, details={"references": {name: len(ids) for name, ids in real.sets.items()}}
        )
        return TruthReport(
            manifest=manifest,
            references=list(real.references),
            models=weights.identify(settings, context.config),
            warnings=[
                *real.warnings(detects_copies=settings.detect_copies),
                *small_sample_warnings(len(cases) * images_each, manifest),
            ],
        )

    def _encoders(
        self, settings: ImageSettingsT, expected: Mapping[str, str] | None, context: Context
    ) -> "Encoders":
        from evaluation.synthesis.features import weights

        weights.require_libraries()
        from evaluation.synthesis.features.encoders import EncoderLoader

        self._loader = self._loader or EncoderLoader()
        return self._loader.load(settings, expected, context)


def small_sample_warnings(images: int, manifest: Manifest) -> Iterator[Problem]:
    """Warn if the submission or a reference set has too few images for an unbiased Fréchet distance."""
    from evaluation.synthesis.real_images import set_sizes

    sizes = {"a submission": images}
    for name, size in set_sizes(manifest).items():
        sizes[f"the references “{name}”"] = size
    small = [f"{size:,} in {name}" for name, size in sizes.items() if size < _MIN_RELIABLE_IMAGES]
    if small:
        yield Problem.warning(
            "small-sample",
            f"There are few images: {wording.listing(small)}. Under {_MIN_RELIABLE_IMAGES:,}, a Fréchet "
            "distance comes out too high. It can compare submissions within this phase, but not with other "
            "studies.",
        )
