"""One core's float32 matrix product. Answers each line it reads with FLOP per second."""

import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

matrix = np.ones((1024, 1024), np.float32)
print(np.__version__, flush=True)
for _ in sys.stdin:
    started = time.perf_counter()
    for _ in range(40):
        matrix @ matrix
    print(40 * 2 * 1024**3 / (time.perf_counter() - started), flush=True)
