"""These tests check how a message for the command line is reworded for a Python program."""

import pytest

from agent.cli.option_wording import errors_in_argument_words, in_argument_words
from agent.errors import InputError


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Pass --lab-timezone with their zone.", "Pass `lab_timezone` with their zone."),
        ("--running: no such tag (see --lab-delay).", "`running`: no such tag (see `lab_delay`)."),
        ("Choose with --input TAG.", "Choose with input=TAG."),
        ("Pass --dates day-first or --decimal point.", 'Pass dates="day-first" or decimal="point".'),
        ("Pass --column tag=NAME or --column point=none.", 'Pass column={"tag": NAME} or column={"point": "none"}.'),
        ('If 0 is "not tested", pass --zeros untested.', 'If 0 is "not tested", pass zeros="untested".'),
        ('There is no " --feed" in a--b. Run `plantgate import --undo`.', None),
    ],
)
def test_options_become_keywords_and_other_text_stays(message, reworded):
    assert in_argument_words(message) == (reworded or message)


def test_an_error_keeps_its_class_and_takes_the_functions_own_spelling():
    @errors_in_argument_words({"input": "tags"})
    def load():
        raise InputError("Name them with --input.")

    with pytest.raises(InputError, match="Name them with `tags`"):
        load()
