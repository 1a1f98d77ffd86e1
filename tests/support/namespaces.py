"""Giving a child process its own view of one folder."""

import subprocess

from tests.support.services import unavailable


def with_tmpfs(folder, size="1m"):
    """A command prefix under which `folder` is an empty disk of that size. Nobody else sees the mount."""
    mount = f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        unavailable(f"a private mount cannot be made here: {error}")
    return prefix
