import pytest

from ncfair.data.options import ReadOptions
from ncfair.errors import UsageError


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"encoding": "klingon"}, "no encoding called"),
        ({"encoding": "hex"}, "no encoding called"),
        ({"encoding": "locale"}, "no encoding called"),
        ({"decimal": ";"}, "decimal must be"),
        ({"separator": ",,"}, "cannot be the separator"),
        ({"separator": '"'}, "cannot be the separator"),
        ({"on_invalid": "drop"}, "on_invalid must be"),
        ({"sheet": 1}, "must be text"),
        ({"encodng": "utf-8"}, "did you mean encoding"),
    ],
)
def test_wrong_options(keywords, said):
    with pytest.raises(UsageError, match=said):
        ReadOptions.from_keywords(keywords)


def test_marks_that_are_hard_to_type_have_names():
    assert ReadOptions(separator="tab", decimal="comma") == ReadOptions(separator="\t", decimal=",")
