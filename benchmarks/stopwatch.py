"""Given a time limit and a command, run it and print its seconds and peak memory in bytes.

This is a separate, small process because a child's peak memory starts at its parent's.
"""

import resource
import signal
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    child = subprocess.Popen(sys.argv[2:], stdout=sys.stderr)
    signal.signal(signal.SIGALRM, lambda *_: child.kill())  # a wait with a timeout would poll
    signal.alarm(int(sys.argv[1]))
    status = child.wait()
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
    sys.exit(bool(status))
