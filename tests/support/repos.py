"""Small git repositories and patches for tests."""

import subprocess

APP = "def greet(name):\n    return 'Hello, ' + name\n\n\ndef part(name):\n    return 'Bye, ' + name\n"
FILES = {
    "app.py": APP,
    "README.md": "# Greeter\n",
    "tests/test_app.py": "def test_app():\n    assert 1 + 1 == 2\n",
}
PATCH = (
    "--- a/app.py\n+++ b/app.py\n@@ -1,3 +1,3 @@\n def greet(name):\n"
    "-    return 'Hello, ' + name\n+    return 'Welcome, ' + name\n \n"
)


def git(root, *args, input=None):
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.invalid"]
    done = subprocess.run(["git", *identity, *args], cwd=root, input=input, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace")


def make_repository(root, files=FILES):
    """A repository at `root` with one commit of `files`."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", "Start")
    return root


def new_file_patch(path, text="new\n"):
    lines = text.splitlines()
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(
        f"+{line}\n" for line in lines
    )
