"""The lines of a long text, without the cost of making a string of each."""

import re

import numpy as np

# The marks of comments, quotes, and the rarer line breaks.
_NOT_PLAIN = ("#", "%", "//", '"', "\v", "\f", "\x85", "\u2028")


class Lines:
    """Lines by index. Only those in ``head`` may hold comments or quotes, and can be edited."""

    def __init__(self, text: str, fewest_in_head: int) -> None:
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        first = re.match(rf"(?:.*\n){{0,{fewest_in_head}}}", text)
        marks = [text.rfind(mark) for mark in _NOT_PLAIN if mark[0] in text]
        cut = text.find("\n", max([first.end() if first else 0, *marks])) + 1 or len(text)
        self.head = text[:cut].splitlines()
        whole = (text + "\n" * (cut < len(text) and text[-1] != "\n")).encode()
        self._rest = memoryview(whole)[len(text[:cut].encode()) :]
        ends = np.flatnonzero(np.frombuffer(self._rest, np.uint8) == ord("\n"))
        self._starts = np.concatenate([[0], ends + 1])

    def __len__(self) -> int:
        return len(self.head) + len(self._starts) - 1

    def __getitem__(self, index: int) -> str:
        return self.encoded(index, index + 1)[:-1].decode()

    def encoded(self, start: int, end: int, *before: str) -> bytes:
        """Return these lines as UTF-8, each with its line feed, and led by those ``before``."""
        first, last = (self._starts[max(k - len(self.head), 0)] for k in (start, end))
        return "\n".join([*before, *self.head[start:end], ""]).encode() + self._rest[first:last]
