"""What a deployed site assumes of its host and tells browsers, and what the manual says of pinned parts."""

import re
import subprocess
import sys
import zoneinfo
from datetime import UTC, datetime
from importlib import metadata

import pytest
from django.test import Client

from evaluation.reports.judging import fetching
from tests.support.data import ROOT
from tests.support.running_site import clean_environment

SUBDOMAINS, PRELOAD = "MEDALIST_HSTS_INCLUDE_SUBDOMAINS", "MEDALIST_HSTS_PRELOAD"
PRINT_HSTS = """
from django.http import HttpResponse
from django.middleware.security import SecurityMiddleware
from django.test import RequestFactory
answer = SecurityMiddleware(lambda request: HttpResponse())(RequestFactory().get("/", secure=True))
print(answer["Strict-Transport-Security"])
"""


@pytest.mark.parametrize(
    ("switches", "ending"),
    [
        ([], "max-age=31536000"),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in (
                ([SUBDOMAINS], "max-age=31536000; includeSubDomains"),
                ([SUBDOMAINS, PRELOAD], "max-age=31536000; includeSubDomains; preload"),
                ([PRELOAD], "Set both, or neither."),
            )
        ),
    ],
)
def test_hsts_reaches_beyond_the_site_only_by_choice(tmp_path, switches, ending):
    environment = clean_environment() | dict.fromkeys(switches, "1")
    environment |= {
        "DJANGO_SETTINGS_MODULE": "challenge.settings",
        "MEDALIST_DATA": str(tmp_path),
        "MEDALIST_URL": "https://hospital.example.org",
    }
    done = subprocess.run([sys.executable, "-c", PRINT_HSTS], env=environment, capture_output=True, text=True)
    assert (done.stdout or done.stderr).strip().endswith(ending)


@pytest.fixture
def without_system_zones():
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache(only_keys=["Asia/Calcutta"])
    yield
    zoneinfo.reset_tzpath()


@pytest.mark.usefixtures("without_system_zones")
def test_a_host_without_time_zones_shows_a_deadline_in_the_readers_zone(world):
    phase = world.phase(closes_at=datetime(2100, 1, 1, 12, tzinfo=UTC))
    browser = Client()
    browser.cookies["zone"] = "Asia/Calcutta"  # Chrome's name for India's zone, which is 5:30 ahead of UTC.
    assert "17:30" in browser.get(phase.task.get_absolute_url()).text
    assert re.search("^tzdata==", (ROOT / "requirements.txt").read_text(), re.MULTILINE)


def test_the_manual_names_the_pinned_judge_and_torch():
    judge, deployment = (
        (ROOT / "docs/admins" / name).read_text("utf-8") for name in ("judge.md", "deployment.md")
    )
    assert re.search(r"vllm serve \S+ --revision (\w+)", judge)[1] == fetching._GREEN_REVISION
    version, cuda = re.search(r"The pinned torch (\S+) is built for CUDA (\d+\.\d)", deployment).groups()
    assert f"torch=={version}\n" in (ROOT / "requirements-models.txt").read_text()
    assert re.search(rf"cuda-toolkit\S*=={cuda}\.", " ".join(metadata.requires("torch")))
