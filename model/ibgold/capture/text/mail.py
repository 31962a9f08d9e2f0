"""A saved mail, whose text and attachments are encoded."""

import email
import re
from collections.abc import Iterator
from email.message import Message
from html.parser import HTMLParser
from typing import BinaryIO

MAX_SIZE = 32 << 20
_MOST_PARTS = 1000
_HEADERS = re.compile(rb"(?:From .*+\n)?(?>(?:[!-9;-~]++:.*+\n(?>(?:[ \t].*+\n)*))+)")
_ENCODED = re.compile(
    rb"^content-(?:type:\s*+(?:multipart/|text/html|message/)|transfer-encoding:\s*+(?:base64|quo))",
    re.IGNORECASE | re.MULTILINE,
)
_PAGE = re.compile(rb"\s*+<(?:!doctype html|html)", re.IGNORECASE)
_BREAKS = {"br", "p", "div", "tr", "li", "pre", "blockquote", "h1", "h2", "h3"}


def is_encoded(start: bytes) -> bool:
    """Any other mail is read as it stands, so that its lines keep their numbers."""
    headers = _HEADERS.match(start := start.removeprefix(b"\xef\xbb\xbf"))
    return bool(_PAGE.match(start) or (headers and _ENCODED.search(headers[0])))


def parts(stream: BinaryIO) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each part that may hold packets. Raises ValueError."""
    content = stream.read(MAX_SIZE + 1).removeprefix(b"\xef\xbb\xbf")
    if len(content) > MAX_SIZE:
        raise ValueError(f"larger than the limit of {MAX_SIZE >> 20} MiB for a mail")
    if _PAGE.match(content):
        content = b"Content-Type: text/html\n\n" + content
    # A mailbox has several.
    mails = re.split(
        rb"\r?\n\r?\n(?=From \S+ .*\d{4}.*\n[!-9;-~]+:)", content, maxsplit=_MOST_PARTS
    )
    try:
        leaves = [it for each in mails for it in _leaves(email.message_from_bytes(each))]
    except RecursionError:
        raise ValueError("the parts of the mail are nested too deeply") from None
    if len(leaves) > _MOST_PARTS:
        raise ValueError(f"the mail has more than the limit of {_MOST_PARTS} parts")
    for number, part in enumerate(leaves, start=1):
        yield part.get_filename() or f"part {number}", _content(part)


def _leaves(message: Message) -> Iterator[Message]:
    inner = (
        [it for it in message.get_payload() if isinstance(it, Message)]
        if message.is_multipart()
        else []
    )
    if message.get_content_type() == "multipart/alternative":
        inner = [each for each in inner if each.get_content_type() == "text/plain"][:1] or inner[:1]
    for each in inner:
        yield from _leaves(each)
    is_media = message.get_content_maintype() in ("image", "audio", "video")
    if not (message.is_multipart() or is_media or "signature" in message.get_content_subtype()):
        yield message


def _content(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    if part.get_content_type() != "text/html":
        return content
    page = _PageText()
    try:
        page.feed(content.decode(errors="replace"))
        page.close()
    except AssertionError:
        raise ValueError("the HTML of the mail is damaged") from None
    return "".join(page.parts).encode()


class _PageText(HTMLParser):
    """The text that a browser shows."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._inside = {"pre": False, "style": False, "script": False}

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._tag(tag, is_start=True)

    def handle_endtag(self, tag: str) -> None:
        if tag != "br":
            self._tag(tag, is_start=False)

    def _tag(self, tag: str, *, is_start: bool) -> None:
        if tag in self._inside:
            self._inside[tag] = is_start
        if tag == "br" or (tag in _BREAKS and self.parts and self.parts[-1] != "\n"):
            self.parts.append("\n")
        elif tag == "td":
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if self._inside["pre"]:
            self.parts.append(data)
        elif not (self._inside["style"] or self._inside["script"]):
            is_line_start = not self.parts or self.parts[-1] == "\n"
            if data.strip() or not is_line_start:
                self.parts.append(data.replace("\r", "").replace("\n", " "))
