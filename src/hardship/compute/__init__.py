"""Compiled kernels, collapsed rows and the seeded parallel map."""

import numpy as np

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it maps each temporary
# array afresh, and the page faults can take two thirds of an iterative fit's time.
np.empty(31 * 2**20, np.uint8)
