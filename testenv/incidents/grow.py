"""grow.py MIB MIB_PER_SECOND: takes that much at that rate, then ends."""
import sys
import time

rows: list[bytes] = []
for _ in range(int(sys.argv[1]) * 4):
    rows.append(b"x" * (1 << 18))
    time.sleep(0.25 / float(sys.argv[2]))
