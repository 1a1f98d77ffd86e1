"""Limits, expiry and crashes. These tests end only processes that they started."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from executor.browser.config import ExecutorConfig, SessionConfig
from executor.browser.discovery import find_browser, install_hint
from executor.browser.errors import BrowserError
from executor.browser.manager import SessionManager
from executor.browser.session import Hooks

IN_MEMORY = {"directory": None}


def survivors(processes):
    """The processes still running after a generous wait. Zombies only await their parent."""
    for _ in range(150):
        running = []
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE:
                    running.append(process)
        if not running:
            break
        psutil.wait_procs(running, timeout=0.2)
    return running


@contextlib.contextmanager
def own_manager(**settings):
    """A manager of its own, and a function that lists the processes it has started."""
    me = psutil.Process()
    earlier = set(me.children())

    def processes():
        return [
            one for child in set(me.children()) - earlier for one in (child, *child.children(recursive=True))
        ]

    with SessionManager(ExecutorConfig(screenshots=IN_MEMORY, **settings)) as manager:
        yield manager, processes
        started = processes()
    assert survivors(started) == []


def test_workflow_ids_the_session_limit_and_the_rate_limit():
    with own_manager(browser={"maxSessions": 2}, commands_per_second=0.01) as (manager, _):
        first, second = manager.create_session("order-7"), manager.create_session()
        with pytest.raises(BrowserError, match="2 sessions are open"):
            manager.create_session()
        assert manager.get_session("order-7").session_id == first

        assert manager.get_dom("order-7").success
        assert manager.get_dom(first).error.code == "RATE_LIMITED"
        assert manager.get_dom(second).success

        manager.destroy_session("order-7")
        assert manager.get_dom(first).error.code == "SESSION_NOT_FOUND"
        assert manager.list_active_sessions() == [second]
        assert manager.session_exists(manager.create_session())


def test_an_idle_session_expires():
    ended = queue.Queue()
    with own_manager(browser={"sessionTTL": 200}) as (manager, _):
        session = manager.create_session(hooks=Hooks(on_end=lambda status, _: ended.put(status)))

        assert ended.get(timeout=30) == "expired"
        assert not manager.session_exists(session)


def test_sessions_work_side_by_side_from_many_threads(start, site):
    def visit(number):
        return f"<p>{number}</p>" in start().show(f"<p>{number}</p>").dom

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(visit, range(4)))


def test_work_goes_on_after_a_page_the_browser_or_the_driver_is_killed(site):
    url, config = site.page("alive"), SessionConfig(hosts=[site.host])
    victims = {
        "page": lambda command: "--type=renderer" in command,
        "browser": lambda command: "--remote-debugging-pipe" in command and "--type=" not in command,
        "driver": lambda command: "run-driver" in command,
    }
    with own_manager() as (manager, processes):
        for part, is_victim in victims.items():
            session = manager.create_session(config=config)
            assert manager.open_page(session, url).success
            before = processes()
            killed = [process for process in before if is_victim(" ".join(process.cmdline()))]
            for process in killed:
                process.kill()
            assert survivors(killed) == []

            error = manager.get_dom(session).error
            assert error.code == "BROWSER_CRASHED" or (part, error.code) == ("browser", "SESSION_NOT_FOUND")
            assert manager.open_page(session, url).success is (part == "page")
        assert survivors(before) == []
        assert manager.open_page(manager.create_session(config=config), url).success


@pytest.mark.parametrize(
    ("engine", "whole_group"), [("chromium", False), ("chromium", True), ("firefox", True)]
)
def test_a_killed_worker_leaves_no_process_behind(engine, whole_group):
    if not find_browser(engine):
        pytest.skip(install_hint(engine))
    program = f"""
from executor.browser.config import SessionConfig
from executor.browser.manager import SessionManager
SessionManager().create_session(config=SessionConfig(browser="{engine}"))
input("ready\\n")"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, **pipes) as worker:
        assert worker.stdout.readline() == b"ready\n"
        started = psutil.Process(worker.pid).children(recursive=True)
        (os.killpg if whole_group else os.kill)(worker.pid, signal.SIGKILL)

    assert len(started) > 2
    assert survivors(started) == []


def test_a_missing_browser_is_a_launch_failure_with_a_hint(monkeypatch, tmp_path):
    monkeypatch.setenv("RICEFACTOR_BROWSER_PATH", str(tmp_path / "chrome"))
    with (
        own_manager() as (manager, _),
        pytest.raises(BrowserError, match="RICEFACTOR_BROWSER_PATH") as caught,
    ):
        manager.create_session()

    assert caught.value.code == "BROWSER_LAUNCH_FAILED"


@pytest.mark.parametrize("wait", [{"duration": 25_000}, {"url": "never", "timeout": 25_000}])
def test_closing_the_manager_answers_a_command_that_is_waiting(wait):
    lines, replies = queue.Queue(), queue.Queue()
    with own_manager() as (manager, _):
        session = manager.create_session(hooks=Hooks(on_log=lambda _, line: lines.put(line)))
        command = {"action": "WAIT", "parameters": wait}
        threading.Thread(target=lambda: replies.put(manager.execute(session, command)), daemon=True).start()
        while "Wait " not in lines.get(timeout=30):
            pass

    assert replies.get(timeout=10).error.code == "SESSION_NOT_FOUND"
