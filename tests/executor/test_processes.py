"""Commands end on time, their output is bounded, and nothing they start outlives them."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from executor import processes
from tests.support.installation import eventually

DAEMON = (
    "setsid sh -c 'echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 300' & until [ -e pid ]; do sleep .02; done"
)


def shell(script, **options):
    return processes.run(["sh", "-c", script], **options)


def daemon_is_alive(folder):
    return psutil.pid_exists(int((folder / "pid").read_text()))


def test_streams_and_exit_status():
    lines = []
    result = shell(
        "printf 'a\\r\\nb'; printf '\\377!\\n' >&2; exit 3", on_line=lambda *line: lines.append(line)
    )
    assert (result.returncode, result.ending, result.ok) == (3, "exited", False)
    assert (result.stdout, result.stderr) == ("a\r\nb", "\ufffd!\n")
    assert sorted(lines) == [("stderr", "\ufffd!"), ("stdout", "a"), ("stdout", "b")]


def test_standard_input_is_delivered_and_closed():
    assert shell("wc -c", stdin=b"x" * 3_000_000).stdout.strip() == "3000000"
    assert shell("cat").ok


def test_the_environment_is_exactly_the_one_given():
    assert processes.run(["/usr/bin/env"], env={"ONLY": "this"}).stdout == "ONLY=this\n"


def test_long_output_keeps_its_start_and_end():
    result = shell("seq 200000", max_output=1000)
    assert result.truncated
    assert len(result.output) < 1100
    assert result.output.startswith("1\n2\n")
    assert result.output.endswith("199999\n200000\n")


def test_a_deadline_ends_a_command_that_ignores_sigterm():
    result = shell("trap '' TERM; sleep 300", timeout=0.2)
    assert (result.ending, result.ok) == ("timeout", False)


def test_cancelling_kills_the_whole_tree(tmp_path):
    result = shell(f"{DAEMON}; sleep 300", cwd=tmp_path, cancelled=(tmp_path / "pid").exists)
    assert result.ending == "cancelled"
    assert not daemon_is_alive(tmp_path)


def test_a_daemon_neither_outlives_the_command_nor_holds_it_up(tmp_path):
    assert shell(DAEMON, cwd=tmp_path).ok
    assert not daemon_is_alive(tmp_path)


def test_a_command_that_finishes_and_never_exits():
    seen = []
    result = shell(
        "echo done; sleep 300",
        on_line=lambda _, line: seen.append(line),
        finished=lambda: bool(seen),
        linger=0,
    )
    assert (result.ending, result.ok) == ("finished", True)


def test_a_failing_callback_kills_the_command(tmp_path):
    with pytest.raises(ZeroDivisionError):
        shell(f"{DAEMON}; echo 0; sleep 300", cwd=tmp_path, on_line=lambda _, line: 1 / int(line))
    assert not daemon_is_alive(tmp_path)


def test_nothing_survives_the_caller_being_killed(tmp_path):
    script = f"from executor import processes; processes.run(['sh', '-c', {DAEMON + '; sleep 300'!r}])"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as caller:
        assert eventually((tmp_path / "pid").exists)
        caller.send_signal(signal.SIGKILL)
    assert eventually(lambda: not daemon_is_alive(tmp_path))


def test_a_server_outlives_the_thread_that_started_it(tmp_path):
    server = processes.start(["sh", "-c", f"{DAEMON}; echo up; sleep 300"], cwd=tmp_path)
    started = []
    thread = threading.Thread(target=lambda: started.append(server.__enter__()))
    thread.start()
    thread.join()
    assert eventually(lambda: started[0].output == "up\n")
    assert started[0].running
    server.__exit__(None, None, None)
    assert not daemon_is_alive(tmp_path)


@pytest.mark.parametrize("command", [["no-such-program"], ["/etc"], []])
def test_a_command_that_cannot_start(command):
    with pytest.raises(processes.CommandNotFoundError):
        processes.run(command)


def test_the_memory_cap_counts_all_processes_together():
    hog = f"{sys.executable} -c 'import time; data = b\"x\" * 45_000_000; time.sleep(300)'"
    assert shell(f"{hog} & {hog} & wait", memory_mb=80, timeout=60).ending == "limit"


def supervisors():
    return [child for child in psutil.Process().children() if "_supervisor" in " ".join(child.cmdline())]


def test_a_command_gets_its_environment_and_input_and_no_supervisor_is_left():
    result = shell("echo $WORD; cat", cwd=Path("/"), env={"WORD": "late"}, stdin=b"input")
    assert result.stdout == "late\ninput"
    assert not supervisors()
