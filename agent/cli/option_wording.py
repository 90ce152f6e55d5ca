"""This module rewords messages for Python programs, which pass keyword arguments and not command-line options.

Every message is written once, in the command line's words. A keyword has its option's name, with underscores, so
`--lab-timezone ZONE` becomes `lab_timezone=ZONE`, and `--column tag=NAME` becomes `column={"tag": NAME}`.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from agent.errors import PlantgateError

# Of the words that follow an option, only a placeholder in capitals, a number, or one of its choices is its value.
_VALUE = r"[A-Z]{2,}|\d+|(?:day|month|year)-first|(?<=--decimal )(?:point|comma)|(?<=--zeros )(?:results|untested)"
_OPTION = re.compile(
    r'"[^"\n]*"|`[^`\n]*`'  # A user's own text, or a whole command, stays as it is.
    r"|(?<![^\s(])--(?P<option>[a-z]+(?:-[a-z]+)*)"
    rf"(?: (?P<role>[a-z]+)=(?P<column>\w+)| (?P<value>{_VALUE})\b)?"
)


def in_argument_words(text: str, keywords: Mapping[str, str] | None = None) -> str:
    """Replace each option in a message with its keyword argument.

    `keywords` gives, by the option's name, any keyword that a function spells in another way.
    """

    def reword(match: re.Match[str]) -> str:
        option = match["option"]
        if option is None:
            return match[0]
        keyword = (keywords or {}).get(option, option.replace("-", "_"))
        if match["role"]:
            return f'{keyword}={{"{match["role"]}": {_python_value(match["column"])}}}'
        if match["value"]:
            return f"{keyword}={_python_value(match['value'])}"
        return f"`{keyword}`"

    return _OPTION.sub(reword, text)


@contextmanager
def errors_in_argument_words(keywords: Mapping[str, str] | None = None) -> Iterator[None]:
    """Reword any of our errors that leaves the block, or the function that this decorates."""
    try:
        yield
    except PlantgateError as error:
        error.command_line_text = error.command_line_text or str(error)
        error.args = (in_argument_words(error.command_line_text, keywords),)
        raise


def _python_value(word: str) -> str:
    return word if word.isupper() or word.isdigit() else f'"{word}"'
