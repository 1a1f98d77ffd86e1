"""Stream a busy log to many viewers.

    python -m benchmarks.logs [--rate 5000] [--viewers 20] [--seconds 10]

A job in this process writes lines at a steady rate, as a separate worker would. The viewers hold real
WebSockets to a real server, and each reconnects once halfway. Every viewer must get every line, once and
in order. A line's delay runs from the job writing it to a viewer having parsed it.
"""

import argparse
import asyncio
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from websockets.asyncio.client import connect

from ricefactor.cli.boot import setup_django
from tests.support.installation import Installation


async def view(address: str, token: str, total: int) -> tuple[bool, list[float]]:
    """Whether this viewer got exactly the lines written, and the delay of each batch's oldest line."""
    numbers: list[int] = []
    delays: list[float] = []
    for leave_at in (total // 2, total + 1):
        headers = {"Authorization": f"Bearer {token}"}
        after = numbers[-1] if numbers else 0
        async with connect(
            f"{address}?after={after}", additional_headers=headers, proxy=None, max_size=None
        ) as feed:
            async for message in feed:
                if lines := json.loads(message)["lines"]:
                    numbers += (int(line["text"].split()[0]) for line in lines)
                    delays.append(time.time() - float(lines[0]["text"].split()[1]))
                if len(numbers) >= leave_at:
                    feed.transport.abort()
                    break
    return numbers == list(range(1, total + 1)), delays


def watch(address: str, token: str, viewers: int, total: int) -> list[tuple[bool, list[float]]]:
    async def together() -> list[tuple[bool, list[float]]]:
        return await asyncio.gather(*(view(address, token, total) for _ in range(viewers)))

    return asyncio.run(together())


def measure(installation: Installation, rate: int, viewers: int, seconds: int) -> None:
    from ricefactor.accounts.actions import local_administrator
    from ricefactor.runs.actions import enqueue
    from ricefactor.runs.dispatch import run_inline
    from ricefactor.runs.jobs import job
    from ricefactor.runs.log import RunLog
    from ricefactor.runs.models import Run

    token, total = installation.token("viewer", "admin"), rate * seconds
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        watching = []

        @job("benchmark", queue="code")
        def write(run: Run, log: RunLog) -> None:
            address = f"{installation.url.replace('http', 'ws')}/ws/runs/{run.pk}"
            watching.append(pool.submit(watch, address, token, viewers, total))
            time.sleep(3)  # for the viewers to connect
            start = time.monotonic()
            for number in range(1, total + 1):
                if number % 50 == 0:
                    time.sleep(max(0, start + number / rate - time.monotonic()))
                log(f"{number} {time.time()} tests/test_example.py::test_a_typical_line PASSED")
            print(f"Wrote {total:,} lines at {total / (time.monotonic() - start):,.0f} a second")

        run_inline()
        enqueue(local_administrator(), "benchmark", "Benchmark")
        results = watching[0].result()
    delays = [delay for _, each in results for delay in each]
    complete = sum(whole for whole, _ in results)
    print(f"Viewers with every line, once and in order: {complete} of {viewers} (target: all)")
    print(f"Delay: median {statistics.median(delays) * 1e3:.0f} ms, worst {max(delays) * 1e3:.0f} ms")
    raise SystemExit(0 if complete == viewers else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for option, default in {"--rate": 5000, "--viewers": 20, "--seconds": 10}.items():
        parser.add_argument(option, type=int, default=default)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RICEFACTOR_HOME"] = folder
        options, installation = parser.parse_args(), Installation(Path(folder))
        try:
            installation.up()
            setup_django()
            measure(installation, **vars(options))
        finally:
            installation.stop()


if __name__ == "__main__":
    main()
