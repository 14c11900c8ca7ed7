"""SmoothQuant (arXiv:2211.10438): a few channels of a transformer are so large that 8 bits would lose the others."""

import numpy as np

ALPHA = 0.6  # at 0 the kernel's rows become alike, and at 1 the input's channels do


def smoothing_factors(reach: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """What to divide a dense layer's input channels by, and to multiply its kernel's rows by.

    `reach` is the largest size that each channel was seen to have. The paper measures a row by its largest weight.
    Here it is the root mean square, with the columns made alike, since each is rounded on a scale of its own.
    """
    squares = np.square(kernel)
    rows = np.sqrt(squares @ (1 / (squares.sum(axis=0) + 1e-30)))
    reach, rows = (sizes + 0.1 * (np.median(sizes) or sizes.mean() or 1) for sizes in (reach, rows))
    return (reach**ALPHA / rows ** (1 - ALPHA)).astype("float32")
