"""orders.py MIB_PER_SECOND: leaks at that rate."""
import json
import sys
import time

SEEN: dict[int, str] = {}
start = time.time()
while True:
    while len(SEEN) < (time.time() - start) * 320 * float(sys.argv[1]):
        SEEN[len(SEEN)] = json.dumps({"id": len(SEEN), "lines": "x" * 3000})
    time.sleep(0.05)
