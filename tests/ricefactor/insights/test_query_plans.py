"""Insights reads the period's rows, and not the whole history."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.ricefactor.insights.history import PERIOD, make_history

QUERIES = [
    ("", {}),
    ("/changes", {"figure": "caught"}),
    ("/changes", {"figure": "undone", "agent": "claude"}),
    ("/waits", {"party": "reviewer", "person": "teammate"}),
    ("/waits", {"person": ""}),
    ("/charges", {"person": "teammate"}),
]
#: What a search of a growing table may go by: the period, or the row that it belongs to.
NARROW = re.compile(
    r"_at>|\((rowid|id|proposal_ptr_id|proposal_id|artifact_id|reverts_id|result_id|build_id)="
)


def test_each_search_is_bounded_by_the_period(owner, teammate, agent, repo, api):
    make_history(owner, teammate, agent, repo)
    client = api(owner)
    with CaptureQueriesContext(connection) as queries:
        for path, query in QUERIES:
            assert client.get(f"/insights{path}", **PERIOD, **query).status_code == 200
    statements = [each["sql"] for each in queries if "2026-03-01" in each["sql"]]
    assert len(statements) > len(QUERIES)
    if connection.vendor == "sqlite":  # PostgreSQL rightly scans tables that are this small.
        with connection.cursor() as cursor:
            steps = {
                row[-1]
                for sql in statements
                for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()
            }
        assert [step for step in steps if re.match("SCAN|SEARCH", step) and not NARROW.search(step)] == []
