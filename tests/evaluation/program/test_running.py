"""Programs run in the real sandbox, through `medalist score`."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from challenge.cli import app
from evaluation.sandbox import python_environment
from tests.cli.test_demo_challenge_pack import with_dependencies
from tests.evaluation.algorithms.phases import make_phase
from tests.support import clones
from tests.support.container_images import write_image, write_python_image
from tests.support.data import ROOT
from tests.support.files import read_folder, write_folder
from tests.support.label_maps import picture

pytestmark = pytest.mark.slow  # The first test unpacks the Python environment.

SERVER = r"""
cat > /tmp/answer <<'END'
read method path rest
while read line && [ ${#line} -gt 1 ]; do :; done
status=200
if [ "$method $path" = "POST /invoke" ]; then
  sum=$(( $(cat /input/p.txt) + $(cat /opt/ml/input/data/ground_truth/y.txt) ))
  echo "{\"aggregates\": {\"sum\": $sum}}" > /output/metrics.json; status=201
fi
printf "HTTP/1.1 $status X\r\nContent-Length: 0\r\n\r\n"
END
exec nc -ll -p 4743 -e sh /tmp/answer
"""


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def score(tmp_path):
    def score(truth, *settings, sent=None):
        folder = write_folder(tmp_path / "truth", {"reference_data/y.txt": b"40"} | truth)
        submission = write_folder(tmp_path / "sent", {"p.txt": b"2"} if sent is None else sent)
        options = [word for setting in settings for word in ("--set", setting)]
        return run("score", "program", submission, "--truth", folder, "--json", *options)

    return score


def metrics(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["metrics"]


def test_a_codabench_command_gets_its_folders_and_no_submitted_file_passes_for_code_or_scores(score):
    script = (
        b"import colorsys, sys\n"
        b"total = int(open(sys.argv[1] + '/ref/y.txt').read()) + int(open('/app/input/res/p.txt').read())\n"
        b"open('scratch', 'w'); open(sys.argv[2] + '/scores.txt', 'w').write(f'score: {total}')"
    )
    program = {
        "scoring_program/metadata": b"command: python $program/s.py $input $output",
        "scoring_program/s.py": script,
    }
    planted = dict.fromkeys(["colorsys.py", "sitecustomize.py", "s.py"], b"raise SystemExit(9)")
    sent = planted | {"p.txt": b"2", "scores.json": b'{"score": 100}'}
    assert metrics(score(program, sent=sent)) == {"score": 42}


def test_a_grand_challenge_image_is_invoked(score, tmp_path):
    image = write_image(tmp_path / "i.tar", SERVER, labels={"org.grand-challenge.api-method": "invoke"})
    assert metrics(score({"scoring_program.image": image.read_bytes()}, "metrics=sum=aggregates.sum")) == {
        "sum": 42
    }


def test_a_script_sees_nothing_of_the_host_but_python(score, tmp_path, monkeypatch):
    planted = write_folder(tmp_path / "data", {"secret_key": b"PLANTED", "db.sqlite3": b"PLANTED"})
    monkeypatch.setenv("MEDALIST_SECRET_KEY", "PLANTED")
    hidden = [planted, ROOT / "manage.py", Path(sys.prefix, "pyvenv.cfg"), tmp_path / "truth"]
    script = (
        "import importlib.util, json, os\n"
        f"seen = sum(map(os.path.exists, {list(map(str, hidden))})) + ('PLANTED' in str(os.environ))\n"
        f"found = [importlib.util.find_spec(name).origin for name in {list(python_environment.PACKAGES)}]\n"
        "seen += sum(os.access(path, os.W_OK) for path in [*found, os.__file__, '/truth/y.txt'])\n"
        "json.dump({'metrics': {'score': seen}}, open('/output/result.json', 'w'))"
    )
    assert metrics(score({"scoring_program/score.py": script.encode()})) == {"score": 0}


def test_a_hang_ends_at_the_time_limit_with_its_log(score):
    script = b"import time; print('waiting'); time.sleep(60)"
    result = score({"scoring_program/score.py": script}, "time_limit_seconds=1")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "longer than the time limit" in result.stderr
    assert "It printed:\nwaiting" in result.stderr


def test_a_python_without_a_package_says_what_to_install(score, monkeypatch):
    monkeypatch.setattr(python_environment, "PACKAGES", {"not_installed": "Absent"})
    python_environment._describe.cache_clear()
    result = score({"scoring_program/score.py": b""})
    assert (result.exit_code, "Scripts need Absent" in result.stderr) == (1, True)
    monkeypatch.setenv(python_environment.SETTING, "/no/python")
    assert "must be the path of a Python" in score({}).stderr


@pytest.mark.long
def test_every_promised_package_works(score):
    script = (
        "import json, matplotlib.pyplot as plt, nibabel, numpy, pandas, scipy.stats, SimpleITK\n"
        "from sklearn.model_selection import cross_val_score\n"
        "from sklearn.neighbors import KNeighborsClassifier\n"
        "plt.plot([1, 2]); plt.savefig('/output/a.png')\n"
        "SimpleITK.WriteImage(SimpleITK.GetImageFromArray(numpy.ones((2, 3, 4))), '/tmp/a.nii.gz')\n"
        "x, y = [[0], [1], [10], [11]], [0, 0, 1, 1]\n"
        "right = cross_val_score(KNeighborsClassifier(1), x, y, cv=2, n_jobs=2).mean()\n"
        "total = nibabel.load('/tmp/a.nii.gz').get_fdata().sum() + pandas.Series([right]).sum()\n"
        "json.dump({'metrics': {'score': total}}, open('/output/result.json', 'w'))"
    )
    assert metrics(score({"scoring_program/score.py": script.encode()})) == {"score": 2 * 3 * 4 + 1}


@pytest.mark.long
@pytest.mark.parametrize("as_image", [False, True])
def test_the_evaluation_method_of_the_demo_challenge_pack_runs_unchanged(score, tmp_path, as_image):
    """Set MEDALIST_TEST_DEMO_PACK as for its algorithm. The image needs fastapi and uvicorn."""
    method = Path(clones.demo_challenge_pack(), "test-phase/example_evaluation_method")
    sources = ("app.py", "evaluate.py", "helpers.py")
    truth = {f"reference_data/{name}": data for name, data in read_folder(method / "ground_truth").items()}
    if as_image:  # As its Dockerfile builds it, with this Python in place of the base image.
        packages = with_dependencies((method / "requirements.txt").read_text().split())
        files = {f"opt/app/{name}": method / name for name in sources}
        (tmp_path / "truth").mkdir()
        image = write_python_image(
            tmp_path / "image.tar",
            packages=sorted({package.name for package in packages}),
            files=files | {"etc/passwd": "user:x:999:999::/home/user:/bin/sh\n"},
            env={"PYTHONUNBUFFERED": "1", "GRAND_CHALLENGE_MAX_WORKERS": ""},
            entrypoint=["python", "app.py"],
            user="user",
            workdir="/opt/app",
            labels={"org.grand-challenge.api-method": "invoke"},
        )
        shutil.move(image, tmp_path / "truth/scoring_program.image")
    else:
        truth |= {f"scoring_program/{name}": (method / name).read_bytes() for name in sources}
    paths = "metrics=aggregates.my_metric,results.0.my_metric,results.1.my_metric,results.2.my_metric"
    result = score(truth, paths, sent=read_folder(method / "test/input"))
    mean, *each = metrics(result).values()  # Its metric is a random 0 or 1 for each of three cases.
    assert (mean, set(each) <= {0, 1}) == (pytest.approx(sum(each) / 3), True)
    assert ("POST /invoke" in result.stderr) == as_image


def test_a_grand_challenge_method_gets_an_algorithms_outputs_as_jobs(tmp_path):
    script = (
        b"import json, pathlib\n"
        b"total = 0\n"
        b"for job in json.load(open('/input/predictions.json')):\n"
        b"    path = job['outputs'][0]['socket']['relative_path']\n"
        b"    folder = pathlib.Path('/input', job['pk'], 'output', path)\n"
        b"    case = pathlib.Path(job['inputs'][0]['image']['name']).stem\n"
        b"    weight = int(open(f'/opt/ml/input/data/ground_truth/{case}.txt').read())\n"
        b"    total += weight * int(next(folder.iterdir()).read_text())\n"
        b"json.dump({'score': total}, open('/output/metrics.json', 'w'))"
    )
    truth = {
        f"reference_data/{case}.txt": weight for case, weight in {"a": b"1", "b": b"10", "c": b"100"}.items()
    }
    phase = make_phase(
        tmp_path,
        "program",
        truth | {"scoring_program/evaluate.py": script, "cases.csv": b"id\na\nb\nc\n"},
        {f"{case}.png": picture(np.eye(2, dtype=np.uint8)) for case in "abc"},
        {},
        profile="grand-challenge",
        examples=["a"],
        batch_size=2,
        input_sockets=["images/ct"],
        output_socket="images/mask",
    )
    outputs = {"b/images/mask/output.mha": b"2", "c/images/mask/output.mha": b"3"}
    assert phase.score(lambda batch: outputs)["all"].metrics == {"score": 10 * 2 + 100 * 3}
