"""What `rice-factor doctor` says about screenshots."""

from collections.abc import Iterator

from executor.browser.images import OCR_HINT, can_read_text
from ricefactor.lib.findings import Finding


def findings() -> Iterator[Finding]:
    """Whether the text in screenshots can be read."""
    if can_read_text():
        yield Finding("OCR", True, "Tesseract reads the text in screenshots.")
    else:
        yield Finding("OCR", False, "The gallery is searched by page title and address only.", OCR_HINT)
