"""What is made from a screenshot afterwards: its thumbnail, and its text through Tesseract."""

import io
import os
import shutil
import subprocess

from PIL import Image

THUMBNAIL_SIZE = (560, 350)
OCR_HINT = "Install Tesseract (tesseract-ocr on Debian) to read and search the text in screenshots."
_OCR_SECONDS = 120


def thumbnail(data: bytes) -> bytes:
    """Return the top of a screenshot as a small WebP."""
    width, height = THUMBNAIL_SIZE
    with Image.open(io.BytesIO(data)) as image:
        top = image.crop((0, 0, image.width, min(image.height, image.width * height // width))).convert("RGB")
    top.thumbnail(THUMBNAIL_SIZE, Image.Resampling.LANCZOS)
    output = io.BytesIO()
    top.save(output, "WEBP", quality=80, method=2)
    return output.getvalue()


def can_read_text() -> bool:
    """Say whether Tesseract is installed."""
    return shutil.which("tesseract") is not None


def read_text(data: bytes) -> str:
    """Return the text in an image. Raise OSError if Tesseract is missing or fails."""
    if not can_read_text():
        raise OSError(OCR_HINT)
    try:
        # One thread at the lowest priority: live sessions come first.
        done = subprocess.run(
            ["nice", "-n", "19", "tesseract", "stdin", "stdout", "--dpi", "96"],
            input=data,
            capture_output=True,
            timeout=_OCR_SECONDS,
            env={**os.environ, "OMP_THREAD_LIMIT": "1"},
            check=True,
        )
    except subprocess.SubprocessError as error:
        raise OSError(f"Tesseract could not read the image: {error}") from error
    lines = done.stdout.decode(errors="replace").splitlines()
    return "\n".join(line.strip() for line in lines if line.strip())
