"""The site's settings, in a data folder of their own."""

import atexit
import os
import shutil
import tempfile

os.environ["MEDALIST_DATA"] = tempfile.mkdtemp(prefix="medalist-tests-")
atexit.register(shutil.rmtree, os.environ["MEDALIST_DATA"], ignore_errors=True)
# Never a developer's own servers: only those that `tests.support.servers` started.
for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "MEDALIST_S3_URL"):
    os.environ[name] = os.environ.get(f"MEDALIST_TEST_{name}", "")

from challenge.settings import *  # noqa: E402, F403
from challenge.settings import DATA, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": DATA / "test.sqlite3"}  # In memory, it would lock differently.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise each test client lists all the static files first.
