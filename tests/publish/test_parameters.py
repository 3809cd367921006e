import pytest

import ehrbook as eb
from ehrbook.publish import Chapter
from ehrbook.publish.parameters import (
    choice,
    flag,
    number,
    optional,
    several,
    text,
    whole,
)


@pytest.mark.parametrize(
    ("rule", "given", "meant"),
    [
        (flag, "false", False),
        (flag, "TRUE", True),
        (flag, 0, False),
        (number(0, 1), "1e-4", 0.0001),
        (whole(1), "1e3", 1000),
        (whole(1), 2.0, 2),
        (several(whole(1)), "[3,7]", [3, 7]),
        (several(whole(1)), "3, 7", [3, 7]),
        (several(whole(1)), 3, [3]),
        (several(whole(0)), "[9007199254740993]", [9007199254740993]),
        (several(choice("a", "b")), "['b', a]", ["b", "a"]),
        (several(text, allow_empty=True), "[]", []),
        (optional(whole(1)), "null", None),
        (text, 2020, "2020"),
    ],
)
def test_text_means_what_it_says(rule, given, meant):
    value = rule("x", given)
    assert value == meant
    assert type(value) is type(meant)


@pytest.mark.parametrize(
    ("rule", "given", "message"),
    [
        (flag, "flase", "true or false"),
        (whole(1, 30), 99, "nearest valid value is 30"),
        (whole(1), True, "must be a number"),
        (number(0, 1), "nan", "finite"),
        (several(whole(1)), "[3,0]", "nearest valid value is 1"),
        (several(whole(1)), "[]", "at least one"),
        (choice("quick", "book"), "Quik", "Did you mean 'quick'"),
    ],
)
def test_refusals_name_the_nearest_valid_value(rule, given, message):
    with pytest.raises(eb.InputError, match=message):
        rule("x", given)


def test_a_misspelt_name_is_refused():
    namespace = {"profile": "book", "seed": 0, "output_dir": "x", "history": "3"}
    Chapter(namespace, history=whole(1))
    assert namespace["history"] == 3
    namespace["In"] = ["", "# Parameters\nseed = 1\nhistroy = 2\n"]
    with pytest.raises(eb.InputError, match=r"'histroy'. Did you mean 'history'"):
        Chapter(namespace, history=whole(1))
