import gc
import os

# With two test processes on two cores, threads of BLAS and OpenMP would only spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    # Each full collection would else go through all that the test modules have imported.
    gc.collect()
    gc.freeze()
