"""Classify real streams with no tuning: hand movements of Brazilian sign language, by default.

The data is from the UEA multivariate archive (Bagnall et al. 2018, timeseriesclassification.com).
Put Libras_TRAIN.ts and Libras_TEST.ts in a folder `uea` under $STREAMSIG_DATA.
Run: python examples/classify_streams.py [NAME]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import uea
from sklearn.metrics import ConfusionMatrixDisplay

from streamsig.learn import SignatureClassifier


def main(name="Libras", views=192, output="classify_streams.png"):
    (X, y), (X_test, y_test) = uea.load(name, "TRAIN"), uea.load(name, "TEST")
    model = SignatureClassifier(views, random_state=0).fit(X, y)
    predicted = model.predict(X_test)
    accuracy = np.mean(predicted == y_test)
    print(f"{name}: {len(model.classes_)} classes, test accuracy {accuracy:.1%}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
    labels = list(dict.fromkeys(y))
    for color, label in enumerate(labels[:4]):
        for stream in np.flatnonzero(y == label)[:2]:
            (line,) = left.plot(X[stream][:, 0], X[stream][:, -1], color=f"C{color}")
        line.set_label(f"class {label}")
    left.set(title="Training streams", xlabel="first channel", ylabel="last channel")
    left.legend()
    ConfusionMatrixDisplay.from_predictions(
        y_test, predicted, labels=labels, ax=right, cmap="Blues", colorbar=False
    )
    right.set_title(f"{name}: test accuracy {accuracy:.1%}")
    figure.savefig(output)
    return accuracy


if __name__ == "__main__":
    main(*sys.argv[1:2])
