"""What `rice-factor doctor` says about the configuration and the services that it names."""

import uuid
from collections.abc import Iterator

from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from ricefactor.lib.findings import Finding
from ricefactor.messaging import broker
from ricefactor.ops import checks, status
from ricefactor.ops.deployment import disagreements


def findings() -> Iterator[Finding]:
    """Check the settings, Redis, the workers and the bucket. The default set-up has nothing to report."""
    problems = checks.settings_can_work()
    for problem in problems:
        yield Finding("Settings", False, problem.msg, problem.hint or "", required=problem.is_serious())
    if any(problem.is_serious() for problem in problems):
        return
    if settings.REDIS_URL:
        cause = broker.problem()
        yield Finding("Redis", not cause, cause or "It answers.", "Start it, or correct REDIS_URL.", True)
        unserved = ", ".join(queue.name for queue in status.queues() if not queue.workers)
        detail = f"None serves {unserved}." if unserved else "Every queue has one."
        yield Finding("Workers", not unserved, detail, "Run `rice-factor worker`.", required=True)
    yield from disagreements()
    if bucket := settings.STORAGES["default"].get("OPTIONS", {}).get("bucket_name"):
        yield _bucket(bucket)


def _bucket(name: str) -> Finding:
    try:
        default_storage.delete(default_storage.save(f"doctor-{uuid.uuid4().hex}", ContentFile(b"")))
    except (BotoCoreError, ClientError) as error:
        fix = "Create the bucket, or correct the RICEFACTOR_S3_ settings."
        return Finding("Storage", False, f"Screenshots cannot be kept in {name}: {error}", fix, required=True)
    return Finding("Storage", True, f"The bucket {name} takes files.")
