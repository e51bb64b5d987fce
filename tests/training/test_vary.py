import numpy as np
import pytest

from netsim import InputError
from netsim.scenario.vary import combinations, parse_vary


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a.b=1,2.5e9,-3", [1, 2.5e9, -3]),
        (" a.b = 1, 2, ", [1, 2]),
        ("a.b=[4,4],[8, 8]", [[4, 4], [8, 8]]),
        ("a.b=[4,4]", [[4, 4]]),
        ("a.b=none,null,true,own.py:Walk", ["none", None, True, "own.py:Walk"]),
    ],
)
def test_values_are_read_as_in_a_file(text, values):
    assert parse_vary([text]) == {"a.b": values}


def test_a_mapping_gives_plain_lists():
    assert parse_vary({"a": np.arange(2), "b": range(2)}) == {"a": [0, 1], "b": [0, 1]}


@pytest.mark.parametrize("vary", [["a"], ["a="], ["=1"], ["a=[1,2"], ["a=1,,2"], ["a=1,1"], ["a=1", "a=2"], {"a": 3}])
def test_bad_text_is_refused(vary):
    with pytest.raises(InputError, match="--vary"):
        parse_vary(vary)


def test_combinations():
    assert [tuple(one.values()) for one in combinations({"a": [1, 2], "b": [3, 4]}, 4)] == [
        (1, 3),
        (1, 4),
        (2, 3),
        (2, 4),
    ]
    assert combinations({}, 1) == [{}]
    with pytest.raises(InputError, match="past the limit"):
        combinations({key: range(100) for key in "abcdefgh"}, 1000)
