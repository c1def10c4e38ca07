from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.retrieval.documents import split


def test_chunks_end_at_the_strongest_break_and_overlap_by_whole_words():
    assert split("One two three. Four five.\n\nSix seven eight.", 32, 0) == [
        "One two three. Four five.",
        "Six seven eight.",
    ]
    assert split("aa bb cc dd ee ff", 12, 4) == ["aa bb cc dd", "dd ee ff"]


@settings(derandomize=True)
@given(st.text("ab .\n", max_size=400), st.integers(20, 80), st.integers(0, 19))
def test_no_text_is_lost_and_no_chunk_is_too_long(text, size, overlap):
    assert all(len(chunk) <= size for chunk in split(text, size, overlap))
    assert "".join("".join(split(text, size, 0)).split()) == "".join(text.split())
