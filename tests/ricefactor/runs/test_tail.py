import asyncio

from asgiref.sync import async_to_sync, sync_to_async

from ricefactor.runs.ending import succeed
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.runs.tail import follow


def test_viewers_joining_at_any_point_get_each_line_once_and_the_status_last(database):
    run = Run.objects.create(kind="prepare", status="running")
    log = RunLog(run)

    @sync_to_async
    def write(count):
        log("line\n" * count)
        log.flush()

    async def view(after):
        batches = [batch async for batch in follow(run.pk, after)]
        assert [status for _, status in batches] == ["running"] * (len(batches) - 1) + ["success"]
        return [line["seq"] for lines, _ in batches for line in lines]

    async def scenario():
        viewers = {}
        for after in (0, 10, 2_400, 5_000):
            await write(1_300)
            viewers[after] = asyncio.create_task(view(after))
            await asyncio.sleep(0.02)
        await sync_to_async(succeed)(run, log)
        return {after: await viewer for after, viewer in viewers.items()} | {7: await view(7)}

    for after, seen in async_to_sync(scenario)().items():
        assert seen == list(range(after + 1, 5_201))
