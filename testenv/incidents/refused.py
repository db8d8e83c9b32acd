"""Asks the kernel for memory in the way that the first argument names, and of the size in MiB that the second does."""
import mmap
import os
import sys
import time


def fill(mapping: mmap.mmap) -> None:
    for at in range(0, len(mapping), mmap.PAGESIZE):
        mapping[at] = 1


def shared_file(size: int) -> tuple[int, mmap.mmap]:
    file = os.open("/dev/shm/refused", os.O_CREAT | os.O_RDWR)
    os.unlink("/dev/shm/refused")
    os.ftruncate(file, size)
    return file, mmap.mmap(file, size)


def main(how: str, size: int) -> None:
    if how == "buffer":
        bytes(size)
    elif how == "handled":
        try:
            bytes(size)
        except MemoryError:
            time.sleep(1.5)
            raise ValueError("a later fault") from None
    elif how == "leak":
        orders = []
        while True:
            orders += [str(n) * 100 for n in range(500)]
            time.sleep(0.05)
    elif how == "mappings":
        kept = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(size >> 20)]
        print(len(kept))
    elif how == "shared":
        fill(shared_file(size)[1])
    elif how == "truncated":
        file, mapping = shared_file(size)
        os.ftruncate(file, 0)
        fill(mapping)
    elif how in ("huge", "huge-unreserved"):
        huge_pages, unreserved = 0x40000, 0x4000
        fill(mmap.mmap(-1, size, mmap.MAP_PRIVATE | huge_pages | (unreserved if how == "huge-unreserved" else 0)))


main(sys.argv[1], int(sys.argv[2]) << 20)
