import pytest
from main import top


def test_ties_are_in_alphabetical_order():
    assert top("b a c b a d", 3) == [("a", 2), ("b", 2), ("c", 1)]


def test_case_is_folded():
    assert top("Straße STRASSE road", 1) == [("strasse", 2)]


def test_there_may_be_fewer_words_than_asked_for():
    assert top("Echo, echo!", 5) == [("echo", 2)]


def test_a_negative_limit_is_refused():
    with pytest.raises(ValueError):
        top("word", -1)
