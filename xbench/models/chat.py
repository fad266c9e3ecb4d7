"""A conversation as the model's own chat template writes it."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from xbench.errors import UsageError, first_line

# Some chat templates print today's date, which would change the input and its key at midnight.
# They get the date that Llama 3.1's template has as its own default.
TEMPLATE_DATE = datetime(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


def rendered_chat(tokenizer: Any, messages: list[dict[str, str]]) -> str:
    """The messages, and the start of the model's next turn."""
    try:
        template = _TODAY.sub(_template_date, tokenizer.get_chat_template())
        return tokenizer.apply_chat_template(
            messages, chat_template=template, tokenize=False, add_generation_prompt=True
        )
    except Exception as error:  # A template can raise anything.
        raise UsageError(
            f"The model's chat template fails on the prompt: {first_line(error)}. "
            "Set `chat: false` in the task's prompt."
        ) from error


def _template_date(call: re.Match[str]) -> str:
    """The string that takes the place of the call, since transformers passes in no functions."""
    return call[1] + TEMPLATE_DATE.strftime(call[2]) + call[1]
