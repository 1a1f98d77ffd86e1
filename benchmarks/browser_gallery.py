"""How the gallery copes with size: `python -m benchmarks.browser_gallery`.

Two installations hold 10,000 and 100,000 screenshot rows, 50 to a session, over three repositories. Each
page is fetched from both in turn over HTTP, as an admin and as a reviewer who is a member of two
repositories, and the best time of each side is compared. The rows have no image files, and only the
page's HTML is timed: the number of thumbnails on it is the same at any size.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.pages import ROUNDS, SIZES, WORST_RATIO, signed_in
from ricefactor.cli.boot import migrate, setup_django
from tests.support.installation import Installation

START = datetime(2026, 1, 1, tzinfo=UTC)
QUERIES = (
    "",
    "session=s100",
    "action=CLICK_ELEMENT",
    "until=2026-01-02",
    "before=2026-01-03T00:00Z~9",
    "q=tea",
)


def fill(amount: int) -> None:
    """Runs in a process of its own, on the installation in RICEFACTOR_HOME."""
    setup_django()
    migrate()
    from ricefactor.repos.models import Repository
    from ricefactor.screenshots.models import Screenshot

    repos = [Repository.objects.create(name=f"r{n}", path=f"/nowhere/{n}") for n in range(3)]
    member = repos[0].members.create(username="member", role="reviewer")
    repos[1].members.add(member)
    same = {"width": 1280, "height": 720, "size": 1, "full_page": True, "truncated": False, "text_read": True}
    Screenshot.objects.bulk_create(
        Screenshot(
            key=f"shot{n}",
            session_id=f"s{n // 50}",
            owner=member,
            repository=repos[n // 50 % 3],
            action=("OPEN_PAGE", "CLICK_ELEMENT", "INPUT_TEXT")[n % 3],
            text="Green tea" if n % 10 == 0 else "Black coffee",
            created_at=START + timedelta(minutes=n),
            **same,
        )
        for n in range(amount)
    )


def main() -> int:
    """Print each page's times and ratio; 1 if a target is missed."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        installations = [
            Installation(folder / str(size), RICEFACTOR_SCREENSHOT_CLEANUP="off") for size in SIZES
        ]
        for size, installation in zip(SIZES, installations, strict=True):
            command = [sys.executable, "-m", "benchmarks.browser_gallery", str(size)]
            subprocess.run(command, env=installation.env, check=True)
            stack.callback(installation.stop)
            installation.up()
        ratios = []
        for name in ("admin", "member"):
            clients = [signed_in(installation, name) for installation in installations]
            for query in QUERIES:
                rounds = [[client.get(f"/screenshots/?{query}") for client in clients] for _ in range(ROUNDS)]
                assert all(reply.text.count('class="shot"') == 36 for reply in rounds[0])
                few, many = (min(reply.elapsed for reply in side) for side in zip(*rounds, strict=True))
                ratios.append(many / few)
                times = f"{few.total_seconds() * 1000:5.0f} ms {many.total_seconds() * 1000:5.0f} ms"
                print(f"{name:7}?{query:28}{times}  {ratios[-1]:.2f}x (target {WORST_RATIO}x)")
    return int(max(ratios) > WORST_RATIO)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        fill(int(sys.argv[1]))
    else:
        sys.exit(main())
