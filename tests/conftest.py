import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import toys
from tests.support.strict_site import undefined_variables

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
os.environ["MEDALIST_VERIFIER_INCEPTION_URL"] = "off"  # No test asks GitHub for anything.
undefined_variables.install()


@pytest.fixture(scope="session", autouse=True)
def undefined_variables_log(tmp_path_factory):
    log = tmp_path_factory.mktemp("templates") / "undefined.txt"
    log.touch()
    os.environ[undefined_variables.LOG_VARIABLE] = str(log)
    return log


@pytest.fixture(autouse=True)
def _no_template_variable_is_undefined(undefined_variables_log):
    yield
    if found := undefined_variables_log.read_text():
        undefined_variables_log.write_text("")
        pytest.fail("\n".join(f"Undefined in {line}" for line in sorted(set(found.splitlines()))), False)


@pytest.fixture(scope="session")
def toy_kinds(tmp_path_factory):
    with toys.installed(tmp_path_factory.mktemp("toy")):
        yield


def pytest_addoption(parser):
    parser.addoption(
        "--commit",
        action="store_true",
        help="Let every site test commit. A test's own transaction would hide a missing `atomic`.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # The slow files begin, so that the workers end together.
    items.sort(key=lambda item: not item.nodeid.startswith("tests/system/"))
    for item in items:
        if (mark := item.get_closest_marker("mainly_on")) and item.callspec.params["site"] != mark.args[0]:
            item.add_marker(pytest.mark.long)
        if item.get_closest_marker("commits") or (config.option.commit and "world" in item.fixturenames):
            item.add_marker(pytest.mark.django_db(transaction=True))


def pytest_collection_finish():
    # Collection has imported torch and much else, which the garbage collector would walk again and again.
    gc.freeze()
    gc.set_threshold(20_000)
