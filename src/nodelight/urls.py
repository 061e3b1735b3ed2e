"""Keeping the password of a database URL out of all that is saved or shown."""

import re
from urllib.parse import unquote

URL = re.compile(r"[A-Za-z][\w+]+://\S*")
PASSWORDS = re.compile(
    r"(^[\w+]+://[^:/@]*):(?!\d+/)(.*)(?=@)|([?&;]\w*(?:password|passwd|pwd|token|secret)=)([^&;]*)", re.IGNORECASE
)


def is_url(path: str) -> bool:
    return bool(URL.match(path))


def without_password(url: str) -> str:
    """Return a URL without the password in its login, and with any among its parameters left empty."""
    return PASSWORDS.sub(lambda match: match[1] or match[3], url)


def without_passwords(text: str) -> str:
    """Return any text, with no password in the URLs that it holds."""
    return URL.sub(lambda match: without_password(match[0]), text)


def passwords(url: str) -> list[str]:
    """Return the passwords in a URL, both as they are written there and decoded."""
    found = [text for match in PASSWORDS.finditer(url) if (text := match[2] or match[4])]
    return found + [unquote(text) for text in found]
