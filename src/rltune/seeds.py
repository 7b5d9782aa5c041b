"""Every random stream derives from the run's seed and a path naming its purpose."""

from hashlib import blake2b


def derive(seed: int, *path: str | int) -> int:
    """A seed below 2**31, so that simulators with signed 32-bit seeds accept it."""
    digest = blake2b(repr((seed, *path)).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little") >> 1
