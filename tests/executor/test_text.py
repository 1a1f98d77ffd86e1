import pytest

from executor.text import decode_document, encoding_of, storable

TEXT = "name: “café”\nprice: 5 €\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be", "cp1252"]
)
def test_a_document_reads_the_same_however_it_was_saved(encoding, ending):
    assert decode_document(TEXT.replace("\n", ending).encode(encoding)) == TEXT


@pytest.mark.parametrize("text", ["café", "Größe", "£5", "20°C", "naïve"])
def test_one_accented_word_is_taken_for_windows_1252(text):
    assert encoding_of(f'x = "{text}"'.encode("cp1252")) == "cp1252"


@pytest.mark.parametrize(
    ("head", "encoding"),
    [("# coding: koi8-r", "koi8-r"), ('<?xml version="1.0" encoding="ISO-8859-5"?>', "iso8859-5")],
)
def test_a_file_is_read_in_the_encoding_that_it_declares(head, encoding):
    assert decode_document(f"{head}\nда".encode(encoding)) == f"{head}\nда"


def test_what_a_database_cannot_hold_is_replaced():
    assert storable("a\0b\udce9é") == "a\ufffdb\ufffdé"


def test_escape_codes_do_not_pass_for_a_japanese_encoding():
    assert encoding_of(b"passed\x1b(B\x1b[m \x1b$B") == "utf-8"
