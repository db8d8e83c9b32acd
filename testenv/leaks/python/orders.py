"""Leaks small objects until it is killed. The arguments are the rate in MiB a second, and "garbage" to make much of that too."""

import sys
import time

ORDER_BYTES, BATCH = 416, 200
orders = []


def remember_order(number):
    orders.append(str(number).ljust(360))


def render_report():
    return len([str(row).ljust(360) for row in range(5 * BATCH)])


def handle_batch(garbage):
    if garbage:
        render_report()
    for number in range(BATCH):
        remember_order(number)


due = time.monotonic()
while True:
    handle_batch("garbage" in sys.argv)
    due += ORDER_BYTES * BATCH / (float(sys.argv[1]) * 2**20)
    time.sleep(max(due - time.monotonic(), 0))
