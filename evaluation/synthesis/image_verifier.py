"""What the two kinds whose runs are images have in common."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, TypeVar

from evaluation import wording
from evaluation.contract import Case, Context, Manifest, Metric, Problem, TruthReport, Verifier
from evaluation.intake import Bundle
from evaluation.synthesis import image_metrics
from evaluation.synthesis.settings import ImageSettings

if TYPE_CHECKING:
    from evaluation.synthesis.features.encoders import Encoders, Loader

S = TypeVar("S", bound=ImageSettings)
_ENOUGH = 2_048  # Inception's features. With fewer images, a covariance is singular.


class ImageVerifier(Verifier[S]):
    checks_while_scoring = True
    _loader: "Loader | None" = None

    def metrics(self, settings: S, manifest: Manifest) -> list[Metric]:
        from evaluation.synthesis.real_images import set_sizes

        return list(image_metrics.definitions(sorted(set_sizes(manifest)), settings))

    def truth_queue(self, settings: S) -> Literal["cpu", "gpu"]:
        return "gpu"

    def queue(self, settings: S, manifest: Manifest) -> Literal["cpu", "gpu"]:
        return "gpu"

    def fetch_models(self, settings: S, config: Mapping[str, str], say: Callable[[str], None]) -> None:
        from evaluation.synthesis.features import weights

        weights.fetch_missing(settings, config, say)

    def inspect(self, truth: Bundle, manifest: Manifest, settings: S, context: Context) -> list[Problem]:
        """It also encodes the real images, so that no team's run waits for that."""
        from evaluation.synthesis.checking import check_images
        from evaluation.synthesis.measuring import real_features
        from evaluation.synthesis.real_images import RealImages

        real = RealImages.of(truth).less(settings.exclude, truth)
        problems = check_images(truth, dict.fromkeys([*real.references.values(), *real.known]), context)
        if all(problem.severity != "error" for problem in problems):
            real_features(truth, real, truth.digests, settings, self._encoders(settings, None, context))
        return problems

    def _report(
        self, truth: Bundle, cases: list[Case], images_each: int, settings: S, context: Context
    ) -> TruthReport:
        from evaluation.synthesis.features import weights
        from evaluation.synthesis.real_images import RealImages

        (real := RealImages.of(truth)).require_usable()
        manifest = Manifest(
            cases=cases, details={"references": {name: len(ids) for name, ids in real.sets.items()}}
        )
        return TruthReport(
            manifest=manifest,
            references=list(real.references),
            models=weights.identify(settings, context.config),
            warnings=[
                *real.warnings(detects_copies=settings.detect_copies),
                *small_samples(len(cases) * images_each, manifest),
            ],
        )

    def _encoders(self, settings: S, expected: Mapping[str, str] | None, context: Context) -> "Encoders":
        from evaluation.synthesis.features import weights

        weights.require_libraries()
        from evaluation.synthesis.features.encoders import Loader

        self._loader = self._loader or Loader()
        return self._loader.load(settings, expected, context)


def small_samples(images: int, manifest: Manifest) -> Iterator[Problem]:
    from evaluation.synthesis.real_images import set_sizes

    sizes = {"a run": images} | {
        f"the references “{name}”": size for name, size in set_sizes(manifest).items()
    }
    if small := [f"{size:,} in {name}" for name, size in sizes.items() if size < _ENOUGH]:
        yield Problem.warning(
            "small-sample",
            f"There are few images: {wording.listing(small)}. Under {_ENOUGH:,}, a Fréchet distance comes "
            "out too high. It compares runs in this phase, but not with other studies.",
        )
