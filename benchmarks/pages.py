"""How the dashboard copes with size: `python -m benchmarks.pages`, or with `lists` only the first part.

Lists. Two installations hold 10,000 and 100,000 proposals and audit entries. In both, the latest 2,000
proposals are open, and the others have ended and left a closed wait. Each page is fetched from both in turn
over HTTP, as an admin and as a reviewer who is a member of two repositories, and the best time of each side
is compared. Rows are inserted in bulk; their hashes are not real.

Diff. Chromium opens a proposal that changes 20,000 lines of Python, scrolls through all of it, and switches
to side by side. A freeze is the longest time that the page's main thread was unable to draw a frame.

Log. A run logs 5,000 lines a second for five seconds while its page is open.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import httpx
from playwright.sync_api import Page, sync_playwright

from ricefactor.cli.boot import migrate, setup_django
from tests.ricefactor.pages.site import launch
from tests.support.installation import Installation
from tests.support.repos import git, make_repository

SIZES = (10_000, 100_000)
OPEN = 2_000
#: The status of an open proposal and the party that it waits for, in the proportions of the mix.
TURNS = [("pending", "reviewer")] * 3 + [("pending", "checks"), ("stale", "author"), ("approved", "landing")]
TURNS += [("applied", "answer")]
INBOX = ("", "?agent=codex", "?assignee=member", "?tab=attention&repo=one", "?tab=waiting", "?tab=all")
PAGES = (*(f"/{query}" for query in INBOX), "/audit/", "/audit/?repo=one&before=5000")
ROUNDS = 8
WORST_RATIO = 1.5
LONGEST_FREEZE_MS = 500
_WATCH_FRAMES = """
    window.freeze = 0;
    let last = performance.now();
    (function frame() {
        freeze = Math.max(freeze, performance.now() - last);
        last = performance.now();
        requestAnimationFrame(frame);
    })();
"""
_SCROLL_ON = (
    "() => { const part = document.querySelector('[data-part]'); part?.scrollIntoView(); return !!part }"
)


def fill(amount: int) -> None:
    """Runs in a process of its own, on the installation in RICEFACTOR_HOME."""
    setup_django()
    migrate()
    from django.utils import timezone

    from ricefactor.approvals.models import Proposal
    from ricefactor.approvals.turns import Wait
    from ricefactor.audit.models import AuditEntry
    from ricefactor.repos.models import Repository

    repos = [
        Repository.objects.create(name=name, path=f"/nowhere/{name}") for name in ("one", "two", "three")
    ]
    member = repos[0].members.create(username="member", role="reviewer")
    repos[1].members.add(member)
    now = timezone.now()
    rows = [(n, repos[n % 3], now - timedelta(seconds=amount - n)) for n in range(amount)]
    proposals, waits = [], []
    for n, repo, at in rows:
        is_open = n >= amount - OPEN
        status, party = TURNS[n % 7] if is_open else ("applied" if n % 4 else "rejected", "reviewer")
        proposal = Proposal(title=f"Change {n}", repository=repo, author=member, status=status, created_at=at)
        proposal.written_by = "claude" if n % 2 else "codex"
        proposal.assignee = None if n % 5 else member
        wait = Wait(proposal=proposal, repository=repo, party=party, verdict="Waits", started_at=at)
        wait.ended_at, wait.blocks_agent = None if is_open else at, party == "answer"
        wait.audience = "anyone" if party in ("reviewer", "answer") else "nobody"
        proposals.append(proposal)
        waits.append(wait)
    Proposal.objects.bulk_create(proposals)
    Wait.objects.bulk_create(waits)
    Wait.asked.through.objects.bulk_create(
        Wait.asked.through(wait=wait, user=member) for wait in waits if wait.proposal.assignee
    )
    AuditEntry.objects.bulk_create(
        AuditEntry(
            repository=repo, seq=-n, timestamp=at, actor="member", status="success", summary=f"Did {n}"
        )
        for n, repo, at in rows
    )


@contextmanager
def serving(home: Path, amount: int) -> Iterator[Installation]:
    """A running installation with that many rows."""
    installation = Installation(home)
    subprocess.run(
        [sys.executable, "-m", "benchmarks.pages", "fill", str(amount)], env=installation.env, check=True
    )
    installation.up()
    try:
        yield installation
    finally:
        installation.stop()


def signed_in(installation: Installation, name: str) -> httpx.Client:
    """A client with that user's session."""
    client = httpx.Client(base_url=installation.url, trust_env=False, timeout=60)
    client.get("/sign-in/" + installation.run("login-link", name).stdout.split("/sign-in/")[1].split()[0])
    return client


def compare_lists(small: Installation, large: Installation) -> bool:
    """Print each page's times and ratio."""
    ratios = []
    for name in ("admin", "member"):
        clients = [signed_in(installation, name) for installation in (small, large)]
        for path in PAGES:
            rounds = [[c.get(path).raise_for_status().elapsed for c in clients] for _ in range(ROUNDS)]
            few, many = (min(times).total_seconds() * 1000 for times in zip(*rounds, strict=True))
            ratios.append(many / few)
            print(f"{name:7}{path:32}{few:5.0f} ms {many:5.0f} ms  {many / few:.2f}x (target {WORST_RATIO}x)")
    return max(ratios) <= WORST_RATIO


def report_freeze(page: Page, doing: str) -> bool:
    """Print the longest freeze since the last call."""
    freeze: float = page.evaluate("(() => { const seen = freeze; freeze = 0; return seen })()")
    print(f"{doing}: longest freeze {freeze:.0f} ms (target {LONGEST_FREEZE_MS} ms)")
    return freeze <= LONGEST_FREEZE_MS


def read_large_diff(page: Page, installation: Installation, folder: Path) -> bool:
    """Open and read a diff of 10,000 removed and 10,000 added lines."""

    def module(factor: int) -> str:
        return "".join(f"total_{n} = scale(prices[{n}], by={factor})  # per item\n" for n in range(1000))

    root = make_repository(folder, {f"part_{n}.py": module(2) for n in range(10)})
    for path in root.glob("*.py"):
        path.write_text(module(3))
    patch = git(root, "diff")
    git(root, "checkout", ".")
    artifact = installation.json("submit", "-", cwd=root, input=patch)["id"]
    start = time.perf_counter()
    page.goto(f"{installation.url}/artifacts/{artifact}/")
    page.locator(".line").first.wait_for()
    results = [report_freeze(page, f"20,000-line diff opened in {time.perf_counter() - start:.2f} s")]
    while page.evaluate(_SCROLL_ON):
        page.wait_for_timeout(100)
    lines = page.evaluate("document.querySelectorAll('.line').length")
    results.append(report_freeze(page, f"Scrolled through {lines:,} lines") and lines == 20_000)
    page.keyboard.press("s")
    page.wait_for_timeout(1000)
    return all([*results, report_freeze(page, "Switched to side by side")])


def watch_fast_log(page: Page, installation: Installation) -> bool:
    """Watch 25,000 lines arrive in five seconds."""
    command = [sys.executable, "-m", "tests.ricefactor.pages.log_writer"]
    with subprocess.Popen(
        command, env=installation.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as writer:
        assert writer.stdin and writer.stdout
        page.goto(f"{installation.url}/runs/{writer.stdout.readline().strip()}/")
        for _ in range(50):
            print(500, file=writer.stdin, flush=True)
            time.sleep(0.1)
        page.wait_for_function("() => document.querySelector('.log-block:last-child [data-seq=\"25000\"]')")
    lines = page.evaluate("document.querySelectorAll('.log-line').length")
    return report_freeze(page, f"Log showed {lines:,} of 25,000 lines") and lines == 25_000


def main(only_lists: bool) -> int:
    """Run the measurements; 1 if a target is missed."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        small, large = (stack.enter_context(serving(folder / str(size), size)) for size in SIZES)
        results = [compare_lists(small, large)]
        if only_lists:
            return 0 if all(results) else 1
        page = launch(stack.enter_context(sync_playwright())).new_page()
        page.add_init_script(_WATCH_FRAMES)
        page.goto(small.sign_in_link)
        results += [read_large_diff(page, small, folder / "large"), watch_fast_log(page, small)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    if sys.argv[1:2] == ["fill"]:
        fill(int(sys.argv[2]))
    else:
        sys.exit(main(sys.argv[1:] == ["lists"]))
