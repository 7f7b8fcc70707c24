import pytest

from agentform.schema.files import as_saved, text_before, to_text

TEXT = "name: é😀\r\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_text_opens_in_any_unicode_encoding_and_is_saved_as_it_was(encoding, mark):
    data = (mark + TEXT).encode(encoding)
    assert to_text(data) == TEXT
    assert as_saved(TEXT, like=data) == data


@pytest.mark.parametrize("data", [b"ab\xff", b"\xef\xbb\xbfab\xff", b"\xfe\xff\0a\0b\xdc\0"])
def test_a_bad_byte_can_be_located(data):
    with pytest.raises(UnicodeDecodeError) as caught:
        to_text(data)
    assert text_before(caught.value) == "ab"
