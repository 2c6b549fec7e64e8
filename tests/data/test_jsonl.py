import pytest

from ncfair.errors import DataError
from tests.data.reading import BAD, batches, rows

FILLER = '{"n": 0, "id": "a"}\n' * 5


def test_each_value_is_read_by_its_own_type(saved, any_blocks):
    text = FILLER + (
        '{"n": "2", "id": 2024}\r\n\n'
        '{"id": "2024-01-31", "n": 3.0, "other": {"n": 1}}\n'
        '{"N": 9007199254740993, "id": 1.5}\n'
        '{"n": null, "id": "a\u2028b"}\n'
        '{"n": [1]}\n'
        '{"n": NaN, "id": true}'
    )
    assert rows(saved(text, "a.jsonl"), "n: optional int; id: optional text")[5:] == [
        (2, "2024"),
        (3, "2024-01-31"),
        (2**53 + 1, "1.5"),
        (None, "a\u2028b"),
        (BAD, None),
        (None, "true"),
    ]


def test_a_key_may_be_absent_from_the_first_row(saved):
    assert rows(saved('{"a": 1}\n{"a": 2, "n": 3}\n', "pipe"), "n: optional int") == [(None,), (3,)]


def test_a_row_is_placed_by_its_line(saved, any_blocks):
    path = saved(FILLER + '\n{"n": "x"}\n', "a.jsonl")
    assert batches(path, "n: int", batch_rows=1)[-1].place(0) == f"{path}, row 6 (line 7)"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"n": 1', "line 6: this is not JSON"),
        ('{"n": 1} {"n": 2}', "line 6: this is not JSON"),
        ('[{"n": 1}]', "line 6: this is not a JSON object\nhelp: .*one object on each line"),
        ('{"n": 1, "n": 2}', 'line 6: the key "n" has two values'),
        ("[" * 5000, "line 6: this is not JSON"),
    ],
    ids=range(5),
)
def test_damage(line, said, saved):
    with pytest.raises(DataError, match=said):
        rows(saved(FILLER + line, "a.jsonl"), "n: int")
