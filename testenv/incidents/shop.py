"""A WSGI application that loads a catalog in each worker, and then rests."""
from collections.abc import Callable

CATALOG = b"x" * (14 << 20)
print("loaded", flush=True)


def app(_environ: dict[str, object], start: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
    start("200 OK", [])
    return [b"ok"]
