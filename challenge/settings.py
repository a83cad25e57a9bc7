"""Read Django's settings from environment variables. With none set, the site runs from its data folder alone.

django-environ parses the URLs. Numbers and switches are parsed here, because it reads a mistyped switch as
"off", and its error for a bad number does not name the variable.
"""

import os
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured

from challenge.config import data_folder, openid_settings, unsafe_settings
from challenge.infrastructure import logs, queues
from evaluation.intake import Limits

django_stubs_ext.monkeypatch()  # Lets Django's classes take type arguments.
env = environ.Env()


def _read_integer(name: str, default: int, *, minimum: int = 1) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or int(text) < minimum:
        raise ImproperlyConfigured(f"{name} must be a whole number from {minimum} up, not {text!r}.")
    return int(text)


def _read_switch(name: str) -> bool:
    """Read an on/off environment variable.

    Refuse any other value, so that a typo cannot turn a safeguard off.
    """
    text = os.environ.get(name) or "0"
    on, off = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
    if text.lower() not in on + off:
        raise ImproperlyConfigured(f"{name} must be 1 or 0, not {text!r}.")
    return text.lower() in on


unsafe_settings.require(os.environ)
DATA = data_folder.prepare()
SECRET_KEY = os.environ.get("MEDALIST_SECRET_KEY") or data_folder.secret_key(DATA)
DEBUG = False

SITE_URL = env.str("MEDALIST_URL", "")
# Links in mail use this URL. `medalist serve` sets MEDALIST_SERVING_AT for its child processes.
PUBLIC_URL = SITE_URL or env.str("MEDALIST_SERVING_AT", "http://127.0.0.1:8000")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if SITE_URL:
    _HOST = urlsplit(SITE_URL).hostname or ""
    ALLOWED_HOSTS.append(f"[{_HOST}]" if ":" in _HOST else _HOST)
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
# A proxy handles TLS then, and reports it in a header.
if SITE_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    ALLAUTH_TRUSTED_PROXY_COUNT = 1
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(SITE_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]  # Monitors connect directly, without TLS.
    SECURE_HSTS_SECONDS = 365 * 24 * 3_600
    # These two affect every subdomain of the site's domain, so they are left to the admin.
    SECURE_HSTS_INCLUDE_SUBDOMAINS = _read_switch("MEDALIST_HSTS_INCLUDE_SUBDOMAINS")
    SECURE_HSTS_PRELOAD = _read_switch("MEDALIST_HSTS_PRELOAD")
    # These warnings ask for the two settings above.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
    if SECURE_HSTS_PRELOAD and not SECURE_HSTS_INCLUDE_SUBDOMAINS:
        raise ImproperlyConfigured(
            "MEDALIST_HSTS_PRELOAD needs MEDALIST_HSTS_INCLUDE_SUBDOMAINS=1, since browsers preload only "
            "whole domains. Set both, or neither."
        )

if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db("DATABASE_URL")}
else:
    _SQLITE_FILE = data_folder.private_file(DATA / "medalist.sqlite3")
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": _SQLITE_FILE}}
# On SQLite too, a new connection costs more than a small request, since it reads the whole schema.
DATABASES["default"] |= {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = {
        # A deferred transaction that reads and then writes fails at once, instead of waiting.
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
else:  # A server that vanishes without closing its connections must not hang a process for long.
    _TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 20, "tcp_user_timeout": 30_000}
    DATABASES["default"]["OPTIONS"] = _TIMEOUTS | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL = env.str("REDIS_URL", "")

STORAGES: dict[str, dict[str, object]] = {
    "default": {
        "BACKEND": "challenge.infrastructure.storage.DurableStorage",
        "OPTIONS": {"location": DATA / "files"},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
S3_URL = env.str("MEDALIST_S3_URL", "")  # boto3 reads the server's address and the keys from AWS_*.
if S3_URL:
    _S3 = urlsplit(S3_URL)
    _BUCKET_OPTIONS = {"bucket_name": _S3.netloc, "location": _S3.path.strip("/")}
    STORAGES["default"] = {"BACKEND": "challenge.infrastructure.bucket.Bucket", "OPTIONS": _BUCKET_OPTIONS}
# This is on the storage's disk, so that storing an upload only renames it.
FILE_UPLOAD_TEMP_DIR = DATA / "incoming"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
UPLOAD_LIMIT_BYTES = min(_read_integer("MEDALIST_UPLOAD_LIMIT_BYTES", Limits.file_bytes), Limits.file_bytes)
# The limit for an algorithm's image, and for its weights.
IMAGE_LIMIT_BYTES = _read_integer("MEDALIST_IMAGE_LIMIT_BYTES", UPLOAD_LIMIT_BYTES)

LEASE_SECONDS = _read_integer("MEDALIST_LEASE_SECONDS", 30)
TIME_LIMIT_SECONDS = {
    queue.name: _read_integer("MEDALIST_TIME_LIMIT_SECONDS", queue.time_limit_seconds) for queue in queues.ALL
}
MEMORY_LIMIT_MB = {
    queue.name: _read_integer("MEDALIST_MEMORY_LIMIT_MB", queue.memory_limit_mb) for queue in queues.ALL
}
THREADS = _read_integer("MEDALIST_THREADS", 0, minimum=0)
WORKER_CACHE_MB = _read_integer("MEDALIST_WORKER_CACHE_MB", 20_000, minimum=0)
# Where algorithm workers keep unpacked images and weights, and how much disk these may take.
IMAGE_CACHE = DATA / "unpacked"
IMAGE_CACHE_MB = _read_integer("MEDALIST_IMAGE_CACHE_MB", 100_000)
WEB_PROCESSES = _read_integer("MEDALIST_WEB_PROCESSES", 2)

MAIL_TO_CONSOLE = not env.str("EMAIL_URL", "")
vars().update(env.email_url_config(env.str("EMAIL_URL", "") or "consolemail://"))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.str("MEDALIST_FROM_EMAIL", f"medalist@{urlsplit(SITE_URL).hostname or 'localhost'}")

INSTALLED_APPS = [
    "challenge.apps.ChallengeConfig",
    "challenge.apps.AdminsOnlyConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
]
MIDDLEWARE = [
    "evaluation.runtime.call_stack.reserve_stack",
    "challenge.api.tus_headers.add_tus_headers",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "challenge.http.limits.Limits",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "challenge.web.common.expired_forms.ExpiredForms",
    "challenge.web.accounts.gate.Gate",
    "challenge.web.common.repeated_forms.ApplyFormsOnce",
    "challenge.web.common.middleware.use_readers_zone",
    "challenge.web.common.middleware.ShowRefusals",
    "challenge.http.ranges.serve_ranges",
]
CSRF_FAILURE_VIEW = "challenge.web.common.expired_forms.csrf_failure"
# A post that is far too long is read up to this size, so that its refusal can show it again.
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 10**6
ROOT_URLCONF = "challenge.urls"
WSGI_APPLICATION = "challenge.wsgi.application"
CONTENT_SECURITY_POLICY: dict[str, dict[str, list[str]]] = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "script-src": ["'self'"],
        "object-src": ["'none'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

# A wheel carries templates and static files inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["challenge.web.common.filters", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "challenge.web.accounts.context.totp",
                "challenge.web.home.identity.context",
            ],
        },
    }
]
FORM_RENDERER = "challenge.web.common.form_renderer.Renderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "challenge.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
ACCOUNT_LOGIN_METHODS = {"username", "email"}
ACCOUNT_SIGNUP_FIELDS = ["username*", "email*", "password1*", "password2*"]
# Without a mail server nobody could confirm an email address, so confirming is optional then.
ACCOUNT_EMAIL_VERIFICATION = "optional" if MAIL_TO_CONSOLE else "mandatory"
ACCOUNT_LOGIN_ON_EMAIL_CONFIRMATION = True
CACHES = {
    # allauth counts login attempts in this cache, which all web processes must share.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "challenge_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "visitors": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "TIMEOUT": None,
        "OPTIONS": {"MAX_ENTRIES": 200},
    },
}
ACCOUNT_FORMS = {
    "login": "challenge.web.accounts.sign_in_forms.LoginForm",
    "signup": "challenge.web.accounts.sign_in_forms.SignupForm",
    "add_email": "challenge.web.accounts.sign_in_forms.AddEmailForm",
    "change_password": "challenge.web.accounts.sign_in_forms.ChangePasswordForm",
    "set_password": "challenge.web.accounts.sign_in_forms.SetPasswordForm",
    "reset_password": "challenge.web.accounts.sign_in_forms.ResetPasswordForm",
    "reset_password_from_key": "challenge.web.accounts.sign_in_forms.ResetPasswordKeyForm",
    "reauthenticate": "challenge.web.accounts.sign_in_forms.ReauthenticateForm",
}
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "challenge.web.accounts.adapters.Accounts"
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]  # Not a mailed code: there may be no mail server.

REQUIRE_TOTP = _read_switch("MEDALIST_REQUIRE_TOTP")
MFA_ADAPTER = "challenge.web.accounts.adapters.Totp"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = urlsplit(SITE_URL).hostname or "Medalist"
MFA_TOTP_TOLERANCE = 1  # Accept the previous and the next code, for slow typing or a wrong clock.
# Without a mail server, no email address is verified. With one, nobody can log in until theirs is.
MFA_ALLOW_UNVERIFIED_EMAIL = True

SOCIALACCOUNT_ADAPTER = "challenge.web.accounts.adapters.OpenId"
SOCIALACCOUNT_PROVIDERS = openid_settings.providers(os.environ)
# Browsers also apply form-action to redirects after a form, and an OpenID provider may redirect to any host.
if not SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]:
    CONTENT_SECURITY_POLICY["DIRECTIVES"]["form-action"] = ["'self'"]
SOCIALACCOUNT_EMAIL_AUTHENTICATION = False  # A matching email address must not open an existing account.
SOCIALACCOUNT_AUTO_SIGNUP = False  # Usernames are public, so each user chooses their own.

TIME_ZONE = "UTC"
USE_I18N = False

METRICS_TOKEN = env.str("MEDALIST_METRICS_TOKEN", "")
STALL_SECONDS = _read_integer("MEDALIST_STALL_SECONDS", 600)
LOGGING = logs.configuration(as_json=_read_switch("MEDALIST_JSON_LOGS"))
