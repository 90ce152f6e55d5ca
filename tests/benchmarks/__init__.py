"""The benchmarks. Those that drive the engine themselves give BLAS one thread, as the command and the API do."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
