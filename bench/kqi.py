"""The peer of ML-kNN's search: faiss's flat index, for the last window's rows and then the last day's.

Usage: kqi.py TABLE
It prints the search's seconds alone. A nominal column is one number here, which spares faiss the columns that a true distance would need.
"""
import sys
import time

import faiss
import numpy as np
import pandas as pd

table = pd.read_csv(sys.argv[1]).iloc[:, :-4]
if "time" in table:
    table.insert(0, "Date", table.time // 86400)
    table["time"] %= 86400
days = pd.factorize(table.Date)[0]
points = np.stack([table[c] if pd.api.types.is_numeric_dtype(table[c]) else pd.factorize(table[c])[0] for c in table], 1).astype(float)
points = np.ascontiguousarray((points - points.min(0)) / np.ptp(points, axis=0), np.float32)
window, queries = points[(days >= days.max() - 14) & (days < days.max())], points[days == days.max()]

start = time.perf_counter()
index = faiss.IndexFlatL2(window.shape[1])
index.add(window)
index.search(window, 16)
index.search(queries, 15)
print(f"{time.perf_counter() - start:.3f}")
