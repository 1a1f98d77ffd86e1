"""Settings. Everything an operator may change comes from the environment; see docs/deploying.md."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from ricefactor.home import ensure_home, secret_key

django_stubs_ext.monkeypatch()
env = environ.Env()

PACKAGE_DIR = Path(__file__).resolve().parent
RICEFACTOR_HOME = ensure_home()


def _bundled(name: str) -> Path:
    """A top-level folder of the checkout, which a wheel carries inside the package."""
    packaged = PACKAGE_DIR / f"_{name}"
    return packaged if packaged.is_dir() else PACKAGE_DIR.parent / name


# Site

DEBUG = False
SECRET_KEY = env.str("RICEFACTOR_SECRET_KEY", default="") or secret_key(RICEFACTOR_HOME)
_public = urlsplit(env.str("RICEFACTOR_URL", default=""))
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("RICEFACTOR_ALLOWED_HOSTS", default=[])]
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# Cookies ignore ports, so default names would clash with other Django sites on this host.
SESSION_COOKIE_NAME = "ricefactor_session"
CSRF_COOKIE_NAME = "ricefactor_csrf"

RICEFACTOR_APPS = [
    f"ricefactor.{name}"
    for name in (
        "audit",
        "accounts",
        "repos",
        "runs",
        "screenshots",
        "approvals",
        "artifacts",
        "sessions",
        "builds",
        "checks",
        "imports",
        "notifications",
        "ops",
        "dashboard",
    )
    if (PACKAGE_DIR / name / "apps.py").exists()
]
INSTALLED_APPS = [
    *RICEFACTOR_APPS,
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "ricefactor.web.middleware.content_security_policy",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "ricefactor.web.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "ricefactor.web.middleware.RefusalPage",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "ricefactor.urls"
ASGI_APPLICATION = "ricefactor.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_bundled("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_bundled("static")]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_MANIFEST = False
TIME_ZONE = env.str("RICEFACTOR_TIME_ZONE", default="UTC")
USE_I18N = False

# Sign-in

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "/sign-in/"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = LOGIN_URL
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25  # hours
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_VERBOSE = False

# Limits; docs/limits.md states them.

DATA_UPLOAD_MAX_MEMORY_SIZE = env.int("RICEFACTOR_MAX_REQUEST_BYTES", default=32 * 1024 * 1024)
RICEFACTOR_REQUESTS_PER_SECOND = env.int("RICEFACTOR_REQUESTS_PER_SECOND", default=100)
RICEFACTOR_MAX_LOG_LINES = env.int("RICEFACTOR_MAX_LOG_LINES", default=500_000)

# Storage

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
_database: dict[str, Any] = (
    env.db_url("DATABASE_URL")
    if env.str("DATABASE_URL", default="")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": RICEFACTOR_HOME / "db.sqlite3"}
)
if "sqlite" in _database["ENGINE"]:
    # Taking the write lock at BEGIN is what keeps concurrent writers free of lock errors.
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
else:
    _database["CONN_HEALTH_CHECKS"] = True
    _database.setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 30}
DATABASES = {"default": _database}
MEDIA_ROOT = RICEFACTOR_HOME / "screenshots"

# Jobs

REDIS_URL = env.str("REDIS_URL", default="")
#: How many runs of each queue one worker executes at once.
RICEFACTOR_CONCURRENCY = {
    queue: env.int(f"RICEFACTOR_{queue.upper()}_CONCURRENCY", default=slots)
    for queue, slots in {"code": 4, "checks": 2, "browser": 12, "builds": 2}.items()
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": env.str("RICEFACTOR_LOG_LEVEL", default="WARNING")},
    "loggers": {"django": {"handlers": []}, "django.request": {"level": "ERROR"}},
}
