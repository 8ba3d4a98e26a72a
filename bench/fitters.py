"""The peer of qoescope mos evaluate: equations 5 and 7 by SciPy's least squares, from one start, in ten folds.

Usage: fitters.py TABLE
It prints the RMSE on the ratings that were held out.
"""
import sys

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

table = pd.read_csv(sys.argv[1])
rows = np.stack([table.rtt_ms / 1000, table.loss, np.log10(8000 / table.throughput_kbps), table.rating])


def misses(x, rows):
    top, span, a, b, c, d, p = x
    delay, loss, decades, ratings = rows
    return top - span + span * np.exp(-(a * np.expm1(b * delay) / b + c * loss / (loss + d) + p * decades)) - ratings


folds, squares = np.arange(len(table)) % 10, 0
for fold in range(10):
    fit = least_squares(misses, [4.6, 4, 1, 1, 1, 0.1, 0.3], args=(rows[:, folds != fold],), method="lm")
    squares += (misses(fit.x, rows[:, folds == fold]) ** 2).sum()
print(np.sqrt(squares / len(table)))
