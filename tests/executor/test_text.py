import pytest

from executor.text import decode_document, decode_windows, encode_windows, storable

TEXT = "name: “café”\nprice: 5 €\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be", "cp1252"]
)
def test_a_document_reads_the_same_however_it_was_saved(encoding, ending):
    assert decode_document(TEXT.replace("\n", ending).encode(encoding)) == TEXT


def test_every_byte_survives_the_fallback_encoding():
    assert encode_windows(decode_windows(bytes(range(256)))) == bytes(range(256))


def test_what_a_database_cannot_hold_is_replaced():
    assert storable("a\0b\udce9é") == "a\ufffdb\ufffdé"
