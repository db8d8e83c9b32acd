"""Leaks from two functions, three to one, until it is killed. The argument is the rate in MiB a second."""

import sys
import time

PART = 37 * 8192
kept = []


def cache_image():
    kept.append(b"x" * (3 * PART))


def keep_session():
    kept.append(b"x" * PART)


def handle_request():
    cache_image()
    keep_session()


while True:
    handle_request()
    time.sleep(4 * PART / (float(sys.argv[1]) * 2**20))
