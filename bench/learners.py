"""The peers of qoescope's learners, each as a whole script.

Usage: learners.py METHOD TABLE SHARE
It reads the table, trains on all but a share of its rows, and prints its accuracy on those.
"""
import sys

import numpy as np
import pandas as pd

method, path, share = sys.argv[1], sys.argv[2], float(sys.argv[3])
table = pd.read_csv(path)
labels = pd.factorize(table.pop("cluster"))[0]
if method == "baseline":
    print(np.bincount(labels).max() / len(labels))
    sys.exit()

rows = table.drop(columns="src_ip_numeric").to_numpy(np.float32)
order = np.random.default_rng(1).permutation(len(rows))
test, training = np.split(order, [round(share * len(rows))])
known, unseen = rows[training], rows[test]
if method in ("mlp", "knn"):
    mean, deviation = known.mean(0), known.std(0) + 1e-30
    known, unseen = (known - mean) / deviation, (unseen - mean) / deviation

if method == "knn":
    import faiss

    index = faiss.IndexFlatL2(known.shape[1])
    index.add(np.ascontiguousarray(known))
    votes = labels[training][index.search(np.ascontiguousarray(unseen), 17)[1]]
    predicted = np.stack([(votes == c).sum(1) for c in range(labels.max() + 1)]).argmax(0)
elif method == "boost":
    import lightgbm

    settings = {"objective": "multiclass", "num_class": int(labels.max()) + 1, "verbose": -1}
    predicted = lightgbm.train(settings, lightgbm.Dataset(known, labels[training]), 100).predict(unseen).argmax(1)
else:
    if method == "forest":
        from sklearn.ensemble import RandomForestClassifier

        model = RandomForestClassifier(100, n_jobs=-1, random_state=1)
    elif method == "tree":
        from sklearn.tree import DecisionTreeClassifier

        model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=1)
    else:
        from sklearn.neural_network import MLPClassifier

        model = MLPClassifier((100,), max_iter=20, n_iter_no_change=20, random_state=1)
    predicted = model.fit(known, labels[training]).predict(unseen)
print((predicted == labels[test]).mean())
