"""What code and agents can and cannot reach from the sandbox."""

import os
import shutil
import socket
import sys

import pytest

from executor import sandbox
from executor.sandbox import Sandbox
from tests.support.sandbox import needs_sandbox


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "data" / "work"
    folder.mkdir(parents=True)
    (tmp_path / "data" / "key").write_text("secret")
    return folder


def shell(work, script, **options):
    return Sandbox(writable=[work], **options).run(["sh", "-c", script], cwd=work)


def python(work, script, **options):
    return Sandbox(writable=[work], **options).run([sys.executable, "-c", script], cwd=work)


@needs_sandbox
def test_writes_land_only_in_the_named_folder(work):
    (work / "frozen").mkdir()
    script = "echo a > made; echo b > ../stray; echo c > frozen/x; echo d > $TMPDIR/t && echo temporary"
    assert shell(work, script, readable=[work / "frozen"]).stdout == "temporary\n"
    assert sorted(path.name for path in work.parent.rglob("*")) == ["frozen", "key", "made", "work"]


@needs_sandbox
@pytest.mark.parametrize("guard", ["readable", "hidden"])
def test_a_guarded_folder_cannot_be_swapped_by_renaming_one_above_it(work, guard):
    (work / "a/b/guarded").mkdir(parents=True)
    shell(work, "mv a/b a/moved; mv a moved; echo x > a/b/beside", **{guard: [work / "a/b/guarded"]})
    assert sorted(path.name for path in work.rglob("*")) == ["a", "b", "beside", "guarded"]


@needs_sandbox
def test_code_sees_no_secrets(work, tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / ".cargo" / "bin").mkdir(parents=True)
    (home / ".cargo" / "credentials.toml").write_text("secret")
    (home / ".netrc").write_text("secret")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}:{home}/.cargo/bin:{os.environ['PATH']}")
    monkeypatch.setenv("API_KEY", "secret")
    result = shell(work, "env; cat /proc/1/environ ../key ~/.netrc ~/.cargo/credentials.toml", env={"A": "b"})
    assert "A=b" in result.stdout
    assert "=secret" not in result.stdout
    assert result.stderr.count("No such file") == 3


@needs_sandbox
def test_a_toolchain_under_home_works_through_links(work, tmp_path, monkeypatch):
    home = tmp_path / "home"
    for folder in (".local/bin", "tools/v1/bin", "tools/v1/lib"):
        (home / folder).mkdir(parents=True)
    (home / "tools/v1/lib/message").write_text("hello")
    (home / "tools/v1/bin/greet").write_text(f"#!/bin/sh\ncat {home}/tools/current/lib/message")
    (home / "tools/v1/bin/greet").chmod(0o755)
    (home / "tools/current").symlink_to("v1")
    (home / ".local/bin/greet").symlink_to(home / "tools/current/bin/greet")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{os.environ['PATH']}")
    assert shell(work, "greet").output == "hello"


@needs_sandbox
def test_the_network_is_out_of_reach_unless_it_is_asked_for(work):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; socket.create_connection({server.getsockname()})"
        assert "ConnectionRefusedError" in python(work, script).stderr
        assert python(work, script, network=True).ok


@needs_sandbox
def test_sockets_of_the_host_are_out_of_reach(work, monkeypatch):
    monkeypatch.chdir(work.parent)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("service")
        server.listen()
        result = python(work, "import socket; socket.socket(socket.AF_UNIX).connect('../service')")
    assert "FileNotFoundError" in result.stderr


@needs_sandbox
def test_a_hidden_folder_is_empty_and_cannot_be_written(work, tmp_path):
    for folder in (work / "held", tmp_path / "elsewhere"):
        folder.mkdir()
        (folder / "test.py").write_text("secret")
    hidden = [work / "held", tmp_path / "elsewhere", work / "absent"]
    result = shell(
        work, f"cat held/* {hidden[1]}/*; mkdir -p held/new {hidden[1]}/new", hidden=hidden, seal_hidden=True
    )
    assert (result.stdout, result.stderr.count("Read-only file system")) == ("", 2)


@needs_sandbox
def test_memory_is_capped(work):
    assert python(work, "bytearray(600_000_000)", memory_mb=256).ending == "limit"


@needs_sandbox
@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_a_program_that_only_reserves_much_memory_runs(work):
    (work / "main.c").write_text('#include <stdio.h>\nint main() { puts("ran"); }\n')
    result = shell(
        work, "gcc -fsanitize=address main.c && ASAN_OPTIONS=detect_leaks=0 ./a.out", memory_mb=1024
    )
    assert (result.ok, result.output) == (True, "ran\n")


@needs_sandbox
@pytest.mark.skipif(not shutil.which("mvn"), reason="Maven is not installed")
def test_the_systems_maven_finds_its_settings(work):
    assert "Apache Maven" in shell(work, "mvn --version").stdout


@needs_sandbox
def test_a_bubblewrap_without_size_limits_is_probed_and_used_as_it_is(work, tmp_path, monkeypatch):
    old, real = tmp_path / "bin/bwrap", shutil.which("bwrap")
    old.parent.mkdir()
    old.write_text(
        f'#!/bin/sh\ncase " $* " in *" --size "*) echo "Unknown option --size" >&2; exit 1;;\n'
        f'*" --help "*) {real} --help | grep -v -e --size; exit;; esac\nexec {real} "$@"\n'
    )
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    assert shell(work, "echo works").output == "works\n"


@needs_sandbox
@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_runs_under_the_memory_cap(work):
    assert shell(work, "node -p 6*7", memory_mb=1024).output == "42\n"


@needs_sandbox
def test_a_missing_program_is_named(work):
    result = Sandbox(writable=[work]).run(["no-such-program"], cwd=work)
    assert result.returncode == 127
    assert "no-such-program" in result.stderr


@pytest.mark.parametrize(
    ("program", "reason"), [(None, "not installed"), ("echo no namespaces; exit 1", "no namespaces")]
)
def test_without_a_sandbox_nothing_runs_unless_opted_in(work, tmp_path, monkeypatch, program, reason):
    if program:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{program}")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["/bin/sh", "-c", ": > ran"]
    with pytest.raises(sandbox.SandboxUnavailableError, match=reason):
        Sandbox(writable=[work]).run(command, cwd=work)
    assert not (work / "ran").exists()
    assert Sandbox(writable=[work], allow_unsandboxed=True).run(command, cwd=work).ok
    assert (work / "ran").exists()
