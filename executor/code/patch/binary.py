"""Has git work out a binary patch, on a copy of the one file that it is for."""

import tempfile
from pathlib import Path

from executor.code import limits
from executor.code.errors import ContextNotFoundError, GitApplyError, MalformedPatchError
from executor.code.git import blob_id, git
from executor.code.patch.model import Section


def patch_binary(data: bytes, section: Section, path: str) -> bytes:
    """What the section makes of a file that holds `data`."""
    if not section.binary_patch:
        raise MalformedPatchError(f"The patch has no contents for {path}. Make it with `git diff --binary`.")
    size = section.binary_patch.split(maxsplit=2)[1:2]
    limits.enforce(
        int(size[0]) if size and size[0].isdigit() else 0, limits.MAX_FILE_BYTES, f"bytes in {path}"
    )
    old = blob_id(data, "sha1") if section.creates else section.old_blob
    header = f"diff --git a/file b/file\nindex {old}..{section.new_blob}\nGIT binary patch\n"
    with tempfile.TemporaryDirectory(prefix="ricefactor-") as folder:
        Path(folder, "file").write_bytes(data)
        try:
            outside = {"GIT_CEILING_DIRECTORIES": str(Path(folder).parent)}
            git(Path(folder), "apply", input=header.encode() + section.binary_patch + b"\n", env=outside)
        except GitApplyError:
            raise ContextNotFoundError(
                f"{path}: the binary patch is damaged, or was made for another version of the file."
            ) from None
        return Path(folder, "file").read_bytes()
