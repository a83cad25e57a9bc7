"""The networks and their weights, against torch-fidelity, torchmetrics, transformers and `prdc`."""

import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from statistics import median

import numpy as np
import pytest
import torch
import torch_fidelity
from PIL import Image
from prdc import compute_prdc
from torch_fidelity.metric_isc import isc_features_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

from evaluation.contract import Unavailable
from evaluation.intake.imaging import images as intake
from evaluation.runtime import models
from evaluation.synthesis import checking
from evaluation.synthesis.features import networks, weights
from evaluation.synthesis.settings import ImageSettings
from tests.support import scoring
from tests.support.data import real_data
from tests.support.files import write, write_folder
from tests.support.images import (
    dinov2,
    install_seeded_inception,
    noise,
    numbered,
    real_images,
    saved,
    synthesis_truth,
    tiny_dinov2,
)
from tests.support.running_site import MEDALIST
from tests.support.servers import serving


@pytest.fixture
def score(tmp_path):
    def score(run, *, known=(), sets, **settings):
        folder = tmp_path / f"run-{len(list(tmp_path.iterdir()))}"
        truth = write_folder(folder / "truth", synthesis_truth(len(run), known=known, **sets))
        sent = write_folder(folder / "run", numbered(run))
        return scoring.score(
            sent, truth, kind="synthesis", **{"detect_copies": False, "threads": 2} | settings
        )

    return score


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    """The path of seeded weights, and what the product must expect of them."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        path = install_seeded_inception(tmp_path_factory.mktemp("models"), patch)
        return path, {name: getattr(weights, name) for name in ("INCEPTION_SHA256", "_INCEPTION_BYTES")}


@pytest.fixture
def inception(seeded, monkeypatch):
    """The path of seeded weights, which are installed."""
    path, expected = seeded
    torch.set_num_threads(1)
    for name, value in expected.items():
        monkeypatch.setattr(weights, name, value)
    monkeypatch.setenv("MEDALIST_VERIFIER_MODELS", str(path.parents[1]))
    return str(path)


def tensors(paths):
    return [torch.from_numpy(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1) for path in paths]


def test_inception_features_equal_torch_fidelitys_for_mixed_sizes_in_one_batch(inception, tmp_path):
    paths = [*real_images()[:2], write(tmp_path / "small.png", saved(noise(0)))]
    theirs = torch_fidelity.FeatureExtractorInceptionV3("theirs", ["2048", "logits_unbiased"], inception)
    features, logits = (
        torch.cat(each).numpy() for each in zip(*(theirs(t[None]) for t in tensors(paths)), strict=True)
    )
    ours = networks.Inception(Path(inception).parent, torch.device("cpu"))
    found = ours.encode([ours.prepare(Image.open(path).convert("RGB")) for path in paths])
    assert np.abs(found - features).max() < 1e-4 * features[:2].std(axis=0).mean()
    assert np.abs(found @ ours.class_weights.T - logits).max() < 1e-3


def test_inception_metrics_are_wired_to_their_sets(inception, score, monkeypatch):
    """The first pixels stand in for features here. The long test below runs the network."""
    monkeypatch.setattr(
        networks.Inception, "prepare", lambda _, image: np.asarray(image).ravel()[:2_048] / 500
    )
    monkeypatch.setattr(networks.Inception, "encode", lambda _, batch: np.stack(batch).astype(np.float32))
    pixels = [noise(seed, (30, 30, 3)) for seed in range(40)]
    files, rows = list(map(saved, pixels)), torch.tensor(np.reshape(pixels, (40, -1))[:, :2_048] / 500)
    sets = {"a": files[30:34], "b": files[34:]}
    found = score(files[:30], sets=sets, encoders="inception", kid_subset_size=5, seed=7).metrics
    logits = rows[:30] @ torch.load(inception)["fc.weight"].double().T
    assert [found["is_mean"], found["is_sd"]] == pytest.approx(
        list(isc_features_to_metric(logits, rng_seed=7).values()), rel=1e-5
    )
    splits = logits[np.random.RandomState(7).permutation(30)].split(3)
    each = [isc_features_to_metric(split, splits=1)["inception_score_mean"] for split in splits]
    assert found["is_median"] == pytest.approx(median(each), rel=1e-5)
    for name, real in {"a": rows[30:34], "b": rows[34:], "both": rows[30:]}.items():
        size = min(5, len(real))
        kid, _ = kid_features_to_metric(
            rows[:30], real, kid_subset_size=size, rng_seed=7, verbose=False
        ).values()
        assert found[f"kid_{name}"] == pytest.approx(kid, rel=1e-4)
    assert found["fid_a"] > found["fid_b"] > found["fid_both"] > 0


@pytest.mark.long
def test_fid_is_and_kid_equal_the_peers_on_real_images(inception, score, monkeypatch, record_property):
    from torchmetrics.image.fid import FrechetInceptionDistance

    images = real_images()
    run, sets = images[:60], {"multi": images[60:100], "single": images[100:140]}
    found = score(run, sets=sets, encoders="inception", kid_subset_size=30).metrics
    assert (found["fid_both"] > 1, found["is_mean"] > 1.5) == (True, True)
    record_property("ours", found)

    class Listed(list, torch.utils.data.Dataset):
        pass

    for name, real in (sets | {"both": images[60:140]}).items():
        theirs = torch_fidelity.calculate_metrics(
            input1=Listed(tensors(run)),
            input2=Listed(tensors(real)),
            **dict.fromkeys(("fid", "isc", "kid"), True),
            **dict.fromkeys(("cuda", "cache", "verbose"), False),
            save_cpu_ram=True,
            batch_size=1,
            kid_subset_size=30,
            feature_extractor_weights_path=inception,
        )
        record_property(name, theirs)
        assert [found[each] for each in (f"fid_{name}", f"kid_{name}", "is_mean", "is_sd")] == pytest.approx(
            [
                theirs[each]
                for each in (
                    "frechet_inception_distance",
                    "kernel_inception_distance_mean",
                    "inception_score_mean",
                    "inception_score_std",
                )
            ],
            rel=1e-4,
        )
    metric = FrechetInceptionDistance(feature_extractor_weights_path=inception, antialias=False)
    for real, paths in ((False, run), (True, images[60:140])):
        for each in tensors(paths):
            metric.update(each[None], real=real)
    record_property("torchmetrics", expected := metric.compute().item())
    assert found["fid_both"] == pytest.approx(expected, rel=1e-4)

    monkeypatch.setenv("MEDALIST_VERIFIER_IMAGE_BATCH", "7")
    as_bmp = [saved(Image.open(path), "BMP") for path in run]
    assert score(
        as_bmp, sets=sets, encoders="inception", kid_subset_size=30, threads=1
    ).metrics == pytest.approx(found, rel=1e-6)
    assert 0 <= score(sets["multi"], sets=sets, encoders="inception").metrics["fid_multi"] < 1e-6


def by_transformers(paths):
    from transformers import AutoModel, BitImageProcessor

    squeeze = BitImageProcessor(
        size={"height": 224, "width": 224},
        resample=Image.Resampling.BICUBIC,
        do_center_crop=False,
        image_mean=[0.485, 0.456, 0.406],
        image_std=[0.229, 0.224, 0.225],
    )
    model = AutoModel.from_pretrained(dinov2().folder)
    with torch.inference_mode():
        images = (
            Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC) for path in paths
        )
        return np.concatenate(
            [model(**squeeze(each, return_tensors="pt")).last_hidden_state[:, 0] for each in images]
        )


def test_dinov2_features_are_the_class_token_of_the_squeezed_image():
    torch.set_num_threads(1)
    ours, (path, *_) = networks.DinoV2(dinov2().folder, torch.device("cpu")), real_images()
    assert np.abs(ours.encode([ours.prepare(Image.open(path))]) - by_transformers([path])).max() < 1e-3


@pytest.mark.long
def test_real_dinov2_puts_real_images_first_and_a_collapsed_model_last(score, record_property):
    dinov2()
    sets = {"real": real_images()[:30]}
    runs = {"held out": real_images()[30:60]}
    runs |= {
        name: sorted(real_data(f"synthesis/{name}").iterdir())[-30:] for name in ("generated", "collapsed")
    }
    found = {name: score(run, sets=sets, encoders="dinov2").metrics for name, run in runs.items()}
    record_property("metrics", found)
    assert found["held out"]["fd_dinov2_both"] < found["generated"]["fd_dinov2_both"]
    assert found["collapsed"]["coverage"] < min(found["generated"]["coverage"], found["held out"]["coverage"])
    for name, run in runs.items():
        expected = compute_prdc(by_transformers(sets["real"]), by_transformers(run), 5)
        assert {metric: found[name][metric] for metric in expected} == pytest.approx(expected)


def test_each_image_is_decoded_once_and_references_only_for_the_first_submission(score, monkeypatch):
    read = []
    monkeypatch.setattr(
        checking, "read_image", lambda *file: (read.append(file[1]), intake.read_image(*file))[1]
    )
    monkeypatch.setattr(scoring, "assert_client_agrees", lambda *_: None)
    files = [saved(noise(seed)) for seed in range(7)]
    first, again = (score(files[:2], sets={"a": files[2:5]}, **tiny_dinov2()).metrics for _ in range(2))
    assert sorted(read) == ["0001.png"] * 2 + ["0002.png"] * 2 + [
        f"references/a/r000{n}.png" for n in (1, 2, 3)
    ]
    assert first == again != score(files[:2], sets={"a": files[4:]}, **tiny_dinov2()).metrics


def test_a_full_gpu_halves_the_batch_and_at_last_makes_the_submission_wait(monkeypatch):
    network = networks.DinoV2(
        models.installed(dinov2().folder.parent, tiny_dinov2()["dinov2_model"]).folder, torch.device("cpu")
    )
    batch = [network.prepare(Image.fromarray(noise(seed))) for seed in range(5)]
    expected, forward = network.encode(batch), network._forward

    def fitting(most, images):
        if len(images) > most:
            raise torch.OutOfMemoryError
        return forward(images)

    monkeypatch.setattr(network, "_forward", partial(fitting, 1))
    assert network.encode(batch) == pytest.approx(expected, abs=1e-5)
    monkeypatch.setattr(network, "_forward", partial(fitting, 0))
    with pytest.raises(Unavailable, match="too little free memory"):
        network.encode(batch)


def test_other_weights_never_pass_for_inception(tmp_path):
    config, folder = (
        {"models": str(tmp_path / "models")},
        write_folder(tmp_path / "f", {weights.INCEPTION_FILE: b"x"}),
    )
    with pytest.raises(models.CannotFetch, match="its SHA-256 is 2d711642"):
        weights.fetch_inception(config, folder)
    models.copy(tmp_path / "models", weights.INCEPTION_MODEL, ["*"], folder)
    models.register(tmp_path / "models", weights.INCEPTION_MODEL, ["*.pth"])
    with pytest.raises(Unavailable, match="Run `medalist models fetch inception`"):
        weights.identify(ImageSettings(encoders="inception"), config)


def test_a_missing_encoder_is_downloaded_once_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(
        weights, "INCEPTION_SHA256", "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"
    )
    serve = partial(SimpleHTTPRequestHandler, directory=write_folder(tmp_path / "served", {"x": b"x"}))
    settings, said = ImageSettings(encoders="inception", detect_copies=False), []
    with serving(HTTPServer(("127.0.0.1", 0), serve)) as server:
        config = {"models": str(tmp_path), "inception_url": f"http://127.0.0.1:{server.server_port}/x"}
        with pytest.raises(Unavailable, match=r"answered 404\. Set encoders=dinov2"):
            weights.fetch_missing(settings, config | {"inception_url": config["inception_url"] + "y"}, print)
        for _ in range(2):
            weights.fetch_missing(settings, config, said.append)
    assert said == [
        f"Downloading torch-fidelity/inception-2015-12-05 into {tmp_path}. This is needed only once."
    ]


def test_fetch_takes_a_local_folder_only_if_its_digests_are_right(tmp_path, monkeypatch):
    real, tiny = (
        dinov2().folder,
        models.installed(dinov2().folder.parent, tiny_dinov2()["dinov2_model"]).folder,
    )
    monkeypatch.setenv("MEDALIST_VERIFIER_MODELS", str(tmp_path))
    fetch = [*MEDALIST, "models", "fetch", "dinov2", "--from"]
    wrong = subprocess.run([*fetch, tiny], capture_output=True, text=True)
    assert (wrong.returncode, "checksums differ" in wrong.stderr) == (2, True)
    subprocess.run([*fetch, real], check=True)
    assert models.installed(tmp_path, "facebook/dinov2-small").files == dinov2().files


def test_checking_needs_no_torch():
    code = (
        "import sys, evaluation.prompts.submitted_prompts, evaluation.synthesis.file_numbers; "
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
