"""Counts tokens with OpenAI's o200k table."""

import functools
from collections.abc import Iterable

import bpe_openai
from chat import Message

ENCODING = bpe_openai.get_encoding("o200k_base")
FRAMING = 3
"""The tokens around each text and each call."""


@functools.cache
def count(text: str) -> int:
    return len(ENCODING.encode_ordinary(text))


def size(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:
        if message.text or not message.calls:
            total += FRAMING + count(message.text)
        for call in message.calls:
            total += FRAMING + count(call.name) + count(call.arguments)
    return total
