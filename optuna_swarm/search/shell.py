"""Commands that a user can paste into their shell."""

import re
import shlex
import sys


def shell_command(*words: str) -> str:
    """Join the words for this system's shell. cmd.exe knows only double quotes."""
    return " ".join(map(_double_quoted if sys.platform == "win32" else shlex.quote, words))


def _double_quoted(word: str) -> str:
    if re.fullmatch(r"[\w\-+=:./\\]+", word):
        return word
    # Backslashes are literal, except before a quote.
    return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word) + '"'
