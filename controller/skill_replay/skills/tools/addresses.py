"""Which addresses `web_fetch` may read. Nothing here resolves a name or connects."""

import ipaddress
import re

import httpx

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

MAX_URL = 4096
NOT_PUBLIC = "The address is not public."

_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Ranges that `is_global` passes on some versions of Python. The IPv6 ones can wrap any IPv4 address.
_SPECIAL = [
    ipaddress.ip_network(network)
    for network in (
        "192.0.0.0/24",
        "192.88.99.0/24",
        "168.63.129.16/32",
        "2001::/23",
        "2002::/16",
        "3fff::/20",
    )
]
_LOCAL_NAME = re.compile(r"[^.]*|.*\.(localhost|local|internal|lan|home\.arpa|\d+|0x[0-9a-f]*)")


def is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _SPECIAL)


def refusal(url: str) -> str | None:
    """Why `url` may not be fetched, as far as its text shows."""
    try:
        parsed = httpx.URL(url)
        host = parsed.host.lower().rstrip(".")
    except (httpx.InvalidURL, ValueError):
        return "The address is not a valid URL."
    if parsed.scheme not in ("http", "https") or not host or len(url) > MAX_URL:
        return f"Only an http or https address of at most {MAX_URL:,} characters can be fetched."
    if parsed.port is not None and not 0 < parsed.port < 65536:
        return "The address is not a valid URL."
    if parsed.userinfo:
        return "An address with a user name or password is never fetched."
    try:
        public = is_public(ipaddress.ip_address(host))
    except ValueError:
        public = not _LOCAL_NAME.fullmatch(host)
    return None if public else NOT_PUBLIC
