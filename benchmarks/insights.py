"""Whether Insights slows down as history grows: `python -m benchmarks.insights`.

Two installations hold 10,000 and 100,000 proposals in three repositories, at 30 a day, so the last 30 days
have the same 900 in both. Each proposal has a revision, a check's result, a decision and two waits. Every
third has a charge, and some have a second revision, a flaky test or an undo. Rows are inserted in bulk.

Each page is fetched from both in turn over HTTP, as an admin and as a reviewer who is a member of two
repositories, and the best time of each side is compared.
"""

import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from benchmarks.pages import signed_in
from ricefactor.cli.boot import migrate, setup_django
from tests.support.installation import Installation

SIZES = (10_000, 100_000)
PER_DAY = 30
PAGES = (
    "/insights/",
    "/insights/?repo=one",
    "/insights/changes/?figure=caught",
    "/insights/changes/?figure=undone&agent=agent-1",
    "/insights/changes/?figure=landed_without_revision&repo=one",
    "/insights/waits/?party=reviewer&person=member",
    "/insights/charges/?person=member",
)
ROUNDS = 7
WORST_RATIO = 1.5


def insert(model: Any, rows: list[dict[str, Any]]) -> None:
    """Insert into a model's own table. `bulk_create` refuses a subclass, and replaces `created_at`."""
    from django.db import DEFAULT_DB_ALIAS, connections

    connection = connections[DEFAULT_DB_ALIAS]
    columns, blank = model._meta.local_concrete_fields, model()
    fields = [field for field in columns if field.attname in rows[0]]
    others = [field for field in columns if field not in fields and not field.primary_key]
    others = [field for field in others if not field.has_db_default()]
    defaults = [field.get_db_prep_save(field.pre_save(blank, True), connection) for field in others]
    names = ", ".join(connection.ops.quote_name(field.column) for field in fields + others)
    marks = ", ".join(["%s"] * len(fields + others))

    def stored(field: Any, value: object) -> object:
        return value if isinstance(value, str | int) else field.get_db_prep_save(value, connection)

    values = ([stored(field, row[field.attname]) for field in fields] + defaults for row in rows)
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({marks})", values)


def fill(amount: int) -> None:
    """Runs in a process of its own, on the installation in RICEFACTOR_HOME."""
    setup_django()
    migrate()
    from django.db import connection, transaction
    from django.utils import timezone

    from ricefactor.approvals.models import Decision, Proposal
    from ricefactor.approvals.turns.models import Wait
    from ricefactor.artifacts.models import Artifact, Revision
    from ricefactor.checks.models import CheckResult
    from ricefactor.repos.models import Repository
    from ricefactor.spending.models import Charge

    repos = [
        Repository.objects.create(name=name, path=f"/nowhere/{name}") for name in ("one", "two", "three")
    ]
    member = repos[0].members.create(username="member", role="reviewer")
    repos[1].members.add(member)
    tables: dict[Any, list[dict[str, Any]]] = {}

    def add(model: Any, **row: Any) -> None:
        tables.setdefault(model, []).append(row)

    now, minute = timezone.now().replace(minute=0, second=0, microsecond=0), timedelta(minutes=1)
    ids = [uuid.uuid4().hex for _ in range(amount + 3)]
    for n in reversed(range(amount)):  # 0 is the newest.
        pk, repo, at = ids[n], repos[n % 3].pk, now - timedelta(days=(n + 1) / PER_DAY)
        agent, status = f"agent-{n % 4}", "rejected" if n % 7 == 0 else "applied"
        common = {"repository_id": repo, "created_at": at, "model_name": f"model-{n % 5}"}
        kind = {"kind": "artifact", "type": "Diff", "title": f"Change {n}", "status": status}
        add(Proposal, id=pk, author_id=member.pk, written_by=agent, **kind, **common)
        add(Artifact, proposal_ptr_id=pk, reverts_id=ids[n + 3] if n % 50 == 0 and n + 3 < amount else None)
        for number in range(1, 3 if n % 4 == 0 else 2):
            contents = {"digest": f"{n}-{number}", "source": b"%d" % number, "is_patch": True}
            add(Revision, artifact_id=pk, number=number, author_id=member.pk, created_at=at, **contents)
        failed, flaky = n % 8 == 0, [f"test_{n % 7}"] if n % 20 == 1 else []
        outcome = {"status": "failed" if failed else "passed", "error_code": "CHECK_FAILED" if failed else ""}
        add(CheckResult, artifact_id=pk, created_at=at, flaky=bool(flaky), tests={"flaky": flaky}, **outcome)
        add(Decision, proposal_id=pk, user_id=member.pk, verdict="approve", created_at=at + 30 * minute)
        for party, start, end in (("checks", 0, 2), ("reviewer", 2, 30)):
            times = {"started_at": at + start * minute, "ended_at": at + end * minute}
            add(Wait, proposal_id=pk, repository_id=repo, party=party, person_id=member.pk, **times)
        if n % 9 < 3:
            add(
                Charge,
                proposal_id=pk,
                person_id=member.pk,
                agent=agent,
                purpose="task",
                cost_usd=0.5,
                **common,
            )
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA cache_size = -1000000")  # In KiB. The indexes then stay in memory.
        for model, rows in tables.items():
            insert(model, rows)


@contextmanager
def serving(home: Path, amount: int) -> Iterator[Installation]:
    """A running installation with that many proposals."""
    installation = Installation(home)
    command = [sys.executable, "-m", "benchmarks.insights", "fill", str(amount)]
    subprocess.run(command, env=installation.env, check=True)
    installation.up()
    try:
        yield installation
    finally:
        installation.stop()


def main() -> int:
    """Print each page's times and ratio; 1 if the target is missed."""
    ratios = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        installations = [stack.enter_context(serving(folder / str(size), size)) for size in SIZES]
        for name in ("admin", "member"):
            clients = [signed_in(installation, name) for installation in installations]
            for path in PAGES:
                rounds = [[c.get(path).raise_for_status().elapsed for c in clients] for _ in range(ROUNDS)]
                few, many = (min(times).total_seconds() * 1000 for times in zip(*rounds, strict=True))
                ratios.append(many / few)
                print(f"{name:7}{path:60}{few:5.0f} ms {many:5.0f} ms  {many / few:.2f}x", flush=True)
    print(f"Worst: {max(ratios):.2f}x (target {WORST_RATIO}x)")
    return 0 if max(ratios) <= WORST_RATIO else 1


if __name__ == "__main__":
    if sys.argv[1:2] == ["fill"]:
        fill(int(sys.argv[2]))
    else:
        sys.exit(main())
