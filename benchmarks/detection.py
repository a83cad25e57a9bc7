"""Time detection against pycocotools and picai_eval, from files to numbers, on one thread.

Install the second with `pip install --no-deps picai_eval==1.4.13`.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.ranking.pooled import draws
from evaluation.runtime.local_context import local_context
from tests.evaluation.detection.oracles import coco_precisions
from tests.support.data import FOLDER
from tests.support.files import gz, nifti, write

IMAGES, CLASSES, BOXES_PER_IMAGE = 2_000, 14, 50
MAPS, MAP_SHAPE = 30, (384, 384, 21)


def report(name: str, submission: Path, truth: Path, reference: Callable[[], float] | None = None) -> None:
    """Print the CPU time and the score of Medalist, and of the reference if there is one."""
    with local_context("detection", threads=1) as context, open_bundle(truth) as files:
        rubric = make_rubric("detection", files, {}, context)
        start = time.process_time()
        scored = scoring.score_with_records(rubric, submission, files, context)["all"]
    middle = time.process_time()
    assert scored.records is not None
    draws.compute(scoring.pooler_of(rubric), scored.records)
    end = time.process_time()
    value = scored.result.metrics[rubric.metrics[0].name]
    print(f"{name}\n  Medalist   {middle - start:6.2f} s  {value:.12f}  (1,000 draws: {end - middle:.2f} s)")
    if reference:
        value = reference()
        print(f"  reference  {time.process_time() - end:6.2f} s  {value:.12f}")


def time_boxes(folder: Path) -> None:
    random = np.random.default_rng(0)
    true, sent = [], []
    for image in range(IMAGES):
        for number in range(BOXES_PER_IMAGE):
            box = np.array([*random.uniform(0, 800, 2), *random.uniform(60, 200, 2)]).round(1)
            where = {"image_id": image, "category_id": int(random.integers(CLASSES))}
            if is_true := number < 3:
                true.append(where | {"bbox": box.tolist()})
            guess = (box + random.uniform(-15, 15, 4)).round(1).tolist()
            sent.append(where | {"bbox": guess, "score": round(random.normal(3 * is_true), 3)})
    images, categories = ([{"id": id_} for id_ in range(count)] for count in (IMAGES, CLASSES))
    truth = {"images": images, "categories": categories, "annotations": true}
    files = [
        write(folder / name, json.dumps(each).encode())
        for name, each in (("s.json", sent), ("t.json", truth))
    ]

    def pycocotools() -> float:
        results, instances = (json.loads(file.read_bytes()) for file in files)
        return float(np.nanmean(coco_precisions(instances, results)))

    report(f"{len(sent):,} boxes in {IMAGES:,} images, against pycocotools", files[0], files[1], pycocotools)


def time_maps(folder: Path) -> None:
    from picai_eval import evaluate

    random = np.random.default_rng(0)
    masks, maps = [], []
    for case in range(MAPS):
        mask, scores = np.zeros(MAP_SHAPE, np.uint8), np.zeros(MAP_SHAPE, np.float32)
        for number in range(4):
            x, y, z = 120 + 40 * number, *random.integers((120, 3), (250, 15))
            mask[x : x + 20, y : y + 20, z : z + 3] = number < case % 3
            shift = random.integers(25)
            scores[x : x + 20, y + shift : y + shift + 20, z : z + 3] = random.random()
        masks.append(write(folder / "truth" / f"{case}.nii.gz", gz(nifti(mask))))
        maps.append(write(folder / "sent" / f"{case}.nii.gz", gz(nifti(scores))))
    report(
        f"{MAPS} detection maps of 384×384×21, against picai_eval",
        folder / "sent",
        folder / "truth",
        lambda: float(evaluate(maps, masks, num_parallel_calls=1).score),
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        time_boxes(Path(folder))
        time_maps(Path(folder))
    if (luna16 := FOLDER / "challenges" / "luna16").exists():
        report("LUNA16: 55,677 marks in 888 scans", luna16 / "dpn26bs32.csv", luna16)


if __name__ == "__main__":
    main()
