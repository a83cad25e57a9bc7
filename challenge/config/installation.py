"""Tell the libraries that only a site needs from those that the participant's client needs too.

`pip install .` installs all of them. The wheel that a site serves has the same code, but lists the site's
libraries under the extra `site`. A library that is not named here is installed with the client.
"""

import re
import shlex
import sys
from importlib.metadata import PackageNotFoundError, distribution, version

SITE_EXTRA, MODELS_EXTRA = "site", "models"
_SITE_LIBRARIES = (
    *("boto3", "celery", "django", "django-allauth", "django-csp", "django-environ", "django-htmx"),
    *("django-ninja", "django-storages", "django-stubs-ext", "filelock", "gunicorn", "icalendar"),
    *("latex2mathml", "markdown-it-py", "mdit-py-plugins", "nh3", "prometheus-client", "psycopg2-binary"),
    *("pikepdf", "python-dateutil", "redis", "whitenoise"),
)
# These download and run pretrained models, which no check does. The extra `models` brings them too.
_MODEL_LIBRARIES = ("huggingface-hub", "psutil", "sentencepiece", "tokenizers")


def client_requirements(requirement: str) -> list[str]:
    """Return what stands in the client's wheel for one of Medalist's requirements (a `Requires-Dist`)."""
    package, _, marker = (part.strip() for part in requirement.partition(";"))
    if "extra" in marker or _name(package) not in (*_SITE_LIBRARIES, *_MODEL_LIBRARIES):
        return [requirement]
    extras = [SITE_EXTRA, MODELS_EXTRA] if _name(package) in _MODEL_LIBRARIES else [SITE_EXTRA]
    condition = f"({marker}) and " if marker else ""
    return [f"{package}; {condition}extra == '{extra}'" for extra in extras]


def why_no_site() -> str:
    """Say how to add the site's libraries if only the client is installed, or return "" if they are there."""
    requirements = distribution("medalist").requires or []
    left_out = [_name(each) for each in requirements if each.endswith(f"extra == '{SITE_EXTRA}'")]
    if all(map(_is_installed, left_out)):
        return ""
    return (
        "This command needs Medalist's server, but only the participant's client is installed. To add the "
        f"server, run: {_install_command(SITE_EXTRA)}"
    )


def why_no_module(module: str) -> str:
    """Say how to get a module for pretrained models that the client lacks, or return "" for any other."""
    if _name(module) not in _MODEL_LIBRARIES:
        return ""
    return (
        f"This command works with a pretrained model, and needs {module}, which the participant's client "
        f"leaves out. To add it, run: {_install_command(MODELS_EXTRA)}"
    )


def _install_command(extra: str) -> str:
    # With the installed version named, pip keeps this code and only adds libraries.
    wanted = f"medalist[{extra}]=={version('medalist')}"
    return shlex.join([sys.executable, "-m", "pip", "install", wanted])


def _is_installed(name: str) -> bool:
    try:
        distribution(name)
    except PackageNotFoundError:
        return False
    return True


def _name(requirement: str) -> str:
    """Return the normalized name of the library in a requirement, such as django-allauth."""
    name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
    return re.sub(r"[-_.]+", "-", name).lower()
