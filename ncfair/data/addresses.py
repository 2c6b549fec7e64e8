"""The addresses of databases, and keeping their passwords out of what we write."""

from __future__ import annotations

import re
from urllib.parse import unquote

_ADDRESS = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]+)://")
_PASSWORDS = (
    re.compile(r"(?<=://)(?P<kept>[^:/@]*):(?P<secret>.*)(?=@)", re.DOTALL),
    re.compile(r"(?P<kept>[?&;]\w*(?:password|pwd|token|secret)=)(?P<secret>[^&]*)", re.IGNORECASE),
)


def scheme_of(address: object) -> str | None:
    """Without the driver that SQLAlchemy puts after a plus."""
    match = _ADDRESS.match(address) if isinstance(address, str) else None
    return match["scheme"].lower().partition("+")[0] if match else None


def passwords(address: str) -> list[str]:
    found = (match["secret"] for each in _PASSWORDS for match in each.finditer(address))
    return [form for secret in found if secret for form in (secret, unquote(secret))]


def without_password(address: str) -> str:
    for pattern in _PASSWORDS[::-1] if scheme_of(address) else ():
        address = pattern.sub(r"\g<kept>", address)
    return address


def is_connection(data: object) -> bool:
    return hasattr(data, "adbc_get_objects")
