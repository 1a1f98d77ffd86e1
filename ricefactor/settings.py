"""Settings. Everything an operator may change comes from the environment; see docs/deploying.md."""

from importlib import import_module
from pathlib import Path
from typing import Any

import django_stubs_ext

from ricefactor.lib import environment as env
from ricefactor.lib.home import ensure_home, secret_key

django_stubs_ext.monkeypatch()

PACKAGE_DIR = Path(__file__).resolve().parent
RICEFACTOR_HOME = ensure_home()


def _bundled(name: str) -> Path:
    """A top-level folder of the checkout, which a wheel carries inside the package."""
    packaged = PACKAGE_DIR / f"_{name}"
    return packaged if packaged.is_dir() else PACKAGE_DIR.parent / name


# Site

DEBUG = False
SECRET_KEY = env.text("RICEFACTOR_SECRET_KEY") or secret_key(RICEFACTOR_HOME)
_public = env.url("RICEFACTOR_URL", "https", "http")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.items("RICEFACTOR_ALLOWED_HOSTS")]
#: Whose X-Forwarded-For is believed. Without a proxy nobody's is, or the sign-in limit could be dodged.
RICEFACTOR_TRUSTED_PROXIES = env.items(
    "RICEFACTOR_TRUSTED_PROXIES", "127.0.0.1,::1" if _public.scheme else ""
)
#: Signs the commits that land on a remote: the path of an SSH key, or the id of a GPG key.
RICEFACTOR_SIGNING_KEY = env.text("RICEFACTOR_SIGNING_KEY")
RICEFACTOR_METRICS_TOKEN = env.text("RICEFACTOR_METRICS_TOKEN")
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz)$"]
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
        "dashboard",
        "repos",
        "runs",
        "approvals",
        "spending",
        "artifacts",
        "screenshots",
        "landing",
        "gitserver",
        "builds",
        "checks",
        "challenges",
        "sessions",
        "forges",
        "inbox",
        "history",
        "insights",
        "policies",
        "people",
        "notifications",
        "ops",
    )
]
#: What an approval and an apply require.
RICEFACTOR_RULES = "ricefactor.rules.RULES"
#: The checkout that this installation was made for. Only `rice-factor prove` sets it.
RICEFACTOR_PROVEN_CHECKOUT: Path | None = None
INSTALLED_APPS = [
    *RICEFACTOR_APPS,
    "django.contrib.admin.apps.SimpleAdminConfig",  # urls.py loads the admin, which commands have no use for.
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
    "ricefactor.web.middleware.prepare_for_sending",
    "ricefactor.web.middleware.refuse_browser_sessions",
    "ricefactor.web.middleware.refuse_unknown_hosts",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "ricefactor.web.signing_in.Sessions",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "ricefactor.web.signing_in.Authentication",
    "django.contrib.messages.middleware.MessageMiddleware",
    "ricefactor.web.signing_in.SignInRequired",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "ricefactor.web.middleware.RefusalPage",
    "ricefactor.web.middleware.recheck_after_waiting",
    "axes.middleware.AxesMiddleware",
    "ricefactor.web.middleware.content_security_policy",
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
WHITENOISE_USE_FINDERS = True
TIME_ZONE = env.time_zone("RICEFACTOR_TIME_ZONE", "UTC")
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
#: For someone who joined by single sign-on: how long sessions, password and links work after a sign-in there.
RICEFACTOR_SIGN_ON_HOURS = env.integer("RICEFACTOR_SIGN_ON_HOURS", default=24)
#: The same for their tokens and their mail.
RICEFACTOR_SIGN_ON_TOKEN_DAYS = env.integer("RICEFACTOR_SIGN_ON_TOKEN_DAYS", default=7)
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25  # hours
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_VERBOSE = False

# Limits; docs/limits.md states them.

DATA_UPLOAD_MAX_MEMORY_SIZE = env.integer("RICEFACTOR_MAX_REQUEST_BYTES", default=32 * 1024 * 1024)
RICEFACTOR_MAX_LFS_BYTES = env.integer("RICEFACTOR_MAX_LFS_BYTES", default=2 * 1024**3)
RICEFACTOR_REQUESTS_PER_SECOND = env.integer("RICEFACTOR_REQUESTS_PER_SECOND", default=100)
RICEFACTOR_MAX_LOG_LINES = env.integer("RICEFACTOR_MAX_LOG_LINES", default=500_000)
RICEFACTOR_MAX_LOG_BYTES = env.integer("RICEFACTOR_MAX_LOG_BYTES", default=12_000_000)
#: 0 keeps logs for ever.
RICEFACTOR_LOG_DAYS = env.integer("RICEFACTOR_LOG_DAYS", default=90, minimum=0)

# Storage

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
#: The variable that names the database, if one does.
RICEFACTOR_DATABASE_VARIABLE = env.ours_or_generic("DATABASE_URL")
_database = env.database(RICEFACTOR_DATABASE_VARIABLE) or {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": RICEFACTOR_HOME / "db.sqlite3",
}
if "sqlite" in _database["ENGINE"]:
    # Taking the write lock at BEGIN is what keeps concurrent writers free of lock errors.
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
else:
    _database["ENGINE"] = "ricefactor.postgresql"
    _database["OPTIONS"] = {"connect_timeout": 5, "tcp_user_timeout": 20_000, **_database.get("OPTIONS", {})}
    _database["OPTIONS"]["pool"] = {
        "min_size": 1,
        "max_size": env.integer("RICEFACTOR_DATABASE_CONNECTIONS", 40, minimum=4),
        "max_idle": 30,
        "timeout": 10,
        # Giving up early ends the pool's ever longer pauses; the next caller has it try again.
        "reconnect_timeout": 3,
    }
DATABASES = {"default": _database}

MEDIA_ROOT = RICEFACTOR_HOME / "screenshots"
STORAGES: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _bucket := env.text("RICEFACTOR_S3_BUCKET"):
    STORAGES["default"] = {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {
            "bucket_name": _bucket,
            "location": env.text("RICEFACTOR_S3_PREFIX").strip("/"),
            "endpoint_url": env.url("RICEFACTOR_S3_ENDPOINT", "https", "http").geturl() or None,
            "region_name": env.text("RICEFACTOR_S3_REGION") or None,
            "access_key": env.text("RICEFACTOR_S3_ACCESS_KEY") or None,
            "secret_key": env.text("RICEFACTOR_S3_SECRET_KEY") or None,
            "file_overwrite": False,
            # Some stores that follow S3 refuse the checksums that botocore adds by default.
            "client_config": import_module("botocore.config").Config(
                request_checksum_calculation="when_required", response_checksum_validation="when_required"
            ),
        },
    }

# Jobs

REDIS_URL = env.text(env.ours_or_generic("REDIS_URL"))
_redis = env.url(env.ours_or_generic("REDIS_URL"), "redis", "rediss")
RICEFACTOR_REDIS_PREFIX = env.text("RICEFACTOR_REDIS_PREFIX", "ricefactor") + ":"
if REDIS_URL:
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {
                # The client's default of 5 s would end an idle subscription.
                "hosts": [{"address": REDIS_URL, "socket_timeout": 30, "socket_connect_timeout": 2}],
                # Unlike keys, channels are shared by all of a server's databases.
                "prefix": f"{RICEFACTOR_REDIS_PREFIX}{_redis.path.strip('/') or 0}:",
            },
        }
    }
#: How many runs of each queue one worker executes at once.
RICEFACTOR_CONCURRENCY = {
    queue: env.integer(f"RICEFACTOR_{queue.upper()}_CONCURRENCY", default=slots)
    for queue, slots in {"code": 4, "checks": 2, "browser": 12, "builds": 4, "detect": 1, "faults": 1}.items()
}

_log_level = env.choice("RICEFACTOR_LOG_LEVEL", "WARNING", ("DEBUG", "INFO", "WARNING", "ERROR"))
_LOGGERS_OF_SECRETS = ("authlib", "botocore", "httpcore", "httpx", "uvicorn.error", "websockets")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "ricefactor.lib.logs.MaskingFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": _log_level},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": "ERROR"},
        # During an outage these repeat, at length, what our own one-line warnings say.
        "celery.worker.consumer.consumer": {"level": "ERROR"},
        "channels_redis": {"level": "CRITICAL"},
        "psycopg.pool": {"level": "ERROR"},
        # At lower levels these write out a webhook's address, a request's headers or a provider's tokens.
        **{name: {"level": "WARNING"} for name in _LOGGERS_OF_SECRETS},
    },
}
