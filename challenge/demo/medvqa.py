"""Define the demo's `medvqa-gi` challenge, whose "real" and "generated" images are all drawn by code."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image, ImageOps

from challenge.demo.endoscopy import Polyp, Scene, draw, labels, random_scene
from challenge.demo.parts import DemoTaskData, task, zipped
from challenge.domain.blueprints import ChallengeBlueprint
from evaluation.contract import Unavailable
from evaluation.pipeline import kinds
from evaluation.runtime.local_context import verifier_config

SLUG = "medvqa-gi"
# Each image costs up to a third of a second on a CPU, so there are few.
_IMAGES_PER_TARGET = 2
_DEVELOPMENT_IMAGES = 160  # The prompt task trains its probes on them.
_KNOWN_IMAGES = 20  # The first of those. The synthesis task needs them only to find copies.
_REFERENCE_IMAGES = 20
_PROMPTS = 16

_POLYP = Polyp("center-left", "paris is", "11-20mm")
_THREE_POLYPS = (_POLYP, replace(_POLYP, region="upper-right"), replace(_POLYP, region="lower-center"))
# For each target of the template, a scene that shows it and a terse prompt for it.
_TARGETS = {
    "polyps-1": (Scene(polyps=_THREE_POLYPS[:1]), "one polyp"),
    "polyps-2": (Scene(polyps=_THREE_POLYPS[:2]), "two polyps"),
    "polyps-3": (Scene(polyps=_THREE_POLYPS), "three polyps"),
    "polyp-upper-left": (Scene(polyps=(replace(_POLYP, region="upper-left"),)), "polyp upper left"),
    "polyp-center": (Scene(polyps=(replace(_POLYP, region="center"),)), "central polyp"),
    "polyp-lower-right": (Scene(polyps=(replace(_POLYP, region="lower-right"),)), "polyp lower right"),
    "polyp-ip-11-20mm": (Scene(polyps=(replace(_POLYP, type="paris ip"),)), "15 mm pedunculated polyp"),
    "polyp-is-5-10mm": (Scene(polyps=(replace(_POLYP, size="5-10mm"),)), "8 mm sessile polyp"),
    "polyp-iia-under-5mm": (Scene(polyps=(Polyp("center", "paris iia", "< 5mm"),)), "3 mm flat polyp"),
    "normal-esophagus": (Scene("esophagus"), "normal esophagus"),
    "normal-large-bowel": (Scene(), "normal colon"),
    "biopsy-forceps": (Scene(instrument="biopsy forceps"), "biopsy forceps"),
    "metal-clip": (Scene(instrument="metal clip"), "metal clip"),
    "tube": (Scene(instrument="tube"), "a tube"),
    "z-line": (Scene("esophagus", landmark="z-line"), "the Z-line"),
    "pylorus": (Scene("stomach", landmark="pylorus"), "the pylorus"),
    "cecum": (Scene(landmark="cecum"), "the cecum"),
}


def blueprint() -> ChallengeBlueprint:
    drawn = "Its “real” images are **drawn by a program**, as are the rivals'."
    return ChallengeBlueprint(
        slug=SLUG,
        title="MedVQA-GI demo",
        summary="Image synthesis and prompt generation, on drawn images.",
        description=(
            "This demo follows the two tasks of MedVQA-GI 2024. **All its images are drawn by a program,** "
            "and marked so, and the rival teams are simulated. One of them sends copies of the development "
            "set: log in as the organizer to see its submission held, and to rate the prompts' images.\n\n"
            "The tasks open a few minutes after the first start, once torch and the encoders are installed."
        ),
        rules=(
            "1. One team per person.\n2. Five scored submissions a day. An invalid file costs nothing.\n"
            "3. Real images are forbidden, edited or not."
        ),
        published=True,
        tasks=[
            task(
                "synthesis",
                "Image synthesis",
                f"Generate an endoscopy image for each of {_PROMPTS} prompts. {drawn} Submissions are "
                "ranked by FID if the Inception weights could be downloaded, and otherwise by the Fréchet "
                "distance (FD) on DINOv2.",
            ),
            task(
                "prompts",
                "Prompt generation",
                f"Write a short prompt for each target, and send {_IMAGES_PER_TARGET} images made from "
                f"it. {drawn}",
                images_per_target=_IMAGES_PER_TARGET,
            ),
        ],
    )


def fetch_encoders(announce: Callable[[str], None]) -> dict[str, str]:
    """Download the neural networks that score generated images, and return task settings that use those
    available.

    Inception is optional. Raise Unavailable if DINOv2 cannot be installed.
    """

    def fetch(encoders: str) -> dict[str, str]:
        settings = {"encoders": encoders}
        kinds.load("synthesis").fetch_models(
            kinds.read_settings("synthesis", settings), verifier_config(), announce
        )
        return settings

    fallback = fetch("dinov2")
    try:
        return fetch("both")
    except Unavailable:
        announce("The Inception weights cannot be downloaded, so the demo ranks images by DINOv2.")
        return fallback


def _scene(seed: int) -> Scene:
    return random_scene(np.random.default_rng(seed))


def _development_images(count: int) -> dict[str, bytes]:
    return {f"known/{n:03}.jpg": _jpeg(draw(_scene(n), n)) for n in range(count)}


@cache
def _reference_images() -> dict[str, bytes]:
    files = {}
    for name, first, centres in (("single", 1_000, 1), ("multi", 2_000, 2)):
        for n in range(first, first + _REFERENCE_IMAGES):
            files[f"references/{name}/{n}.jpg"] = _jpeg(draw(_scene(n), n, centre=n % centres))
    return files


def _synthesis_ground_truth() -> bytes:
    prompts = (labels(_scene(3_000 + n))[-1] for n in range(1, _PROMPTS + 1))
    images = _development_images(_KNOWN_IMAGES) | _reference_images()
    return zipped(images | {"prompts.txt": "\n".join(prompts).encode()})


def _synthesis_submission(flaw: float, *, copies: int = 0, seed: int) -> bytes:
    """Return a zip of a simulated team's generated images.

    `copies` of them are plagiarized: cropped copies of images from the challenge's development set.
    """
    images = {
        n: draw(_scene(3_000 + n), 10_000 * seed + n, centre=n % 2, flaw=flaw) for n in range(1, _PROMPTS + 1)
    }
    for n in range(1, copies + 1):
        cropped = draw(_scene(n), n).crop((n % 5 * 6, n % 3 * 10, 236, 240)).resize((256, 256))
        images[2 * n] = ImageOps.mirror(cropped) if n % 2 else cropped
    return zipped({f"{n:04}.jpg": _jpeg(image) for n, image in images.items()})


def _prompts_ground_truth() -> bytes:
    rows = (f"{sentence};{n:03}.jpg\n" for n in range(_DEVELOPMENT_IMAGES) for sentence in labels(_scene(n)))
    starters = {path.name: path.read_bytes() for path in kinds.load("prompts").truth_starters}
    images = _development_images(_DEVELOPMENT_IMAGES) | _reference_images()
    return zipped(images | starters | {"prompt-gt.csv": f"Prompt;Filename\n{''.join(rows)}".encode()})


def _prompts_submission(wording: str, *, hits: float, flaw: float, seed: int) -> bytes:
    """Return a zip of a simulated team's text-to-image prompts and the images for them.

    `hits` is the probability that an image shows its prompt's finding, and not a random scene.
    """
    rng, files = np.random.default_rng(seed), {}
    for target, (scene, _) in _TARGETS.items():
        for n in range(1, _IMAGES_PER_TARGET + 1):
            shown = scene if rng.random() < hits else random_scene(rng)
            files[f"{target}/{n}.jpg"] = _jpeg(draw(shown, int(rng.integers(10**6, 10**9)), flaw=flaw))
    rows = (f"{target},{wording.format(prompt)}\n" for target, (_, prompt) in _TARGETS.items())
    return zipped(files | {"prompts.csv": f"target,prompt\n{''.join(rows)}".encode()})


def _jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


DATA = {
    "synthesis": DemoTaskData(
        lambda path: path.write_bytes(_synthesis_ground_truth()),
        ".zip",
        {
            "Simulated diffusion": [partial(_synthesis_submission, 0.1)],
            "Simulated LoRA": [partial(_synthesis_submission, 0.35)],
            "Simulated GAN": [partial(_synthesis_submission, 0.7)],
            "Simulated retriever": [partial(_synthesis_submission, 0.1, copies=7)],
        },
    ),
    "prompts": DemoTaskData(
        lambda path: path.write_bytes(_prompts_ground_truth()),
        ".zip",
        {
            "Simulated diffusion": [partial(_prompts_submission, "{}", hits=0.85, flaw=0.1)],
            "Simulated LoRA": [
                partial(_prompts_submission, "a sharp endoscopy photograph of {}", hits=0.9, flaw=0.2)
            ],
            "Simulated GAN": [partial(_prompts_submission, "endoscopy of {}", hits=0.5, flaw=0.5)],
        },
    ),
}
