"""Object categories from image sets: EDEwP beside the Procrustes nearest neighbour on ETH-80.

    python models/eth80_image_sets.py

Each of 80 objects is a set of 41 grey views of 32 × 32 pixels, which becomes the subspace of its
leading singular vectors. Five objects of each of the 8 categories train and the other five test,
over 10 random splits. Shaw (2014) reports no figure for these data.

Data: Leibe and Schiele (2003).
"""

import numpy as np
import pandas as pd
from common import load, show
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import bayesgrass as bg

DIMENSIONS = (2, 5, 10)


def models(s: int) -> dict:
    ridge = RidgeClassifierCV(np.logspace(-6, 4, 101))
    nearest = KNeighborsClassifier(1, metric="precomputed")
    # The published prior leaves s(s + 1)/2 directions flat, and those must not outnumber the sets.
    published = {"EDEwP, ridge=0": bg.EDEwPClassifier(ridge=0)} if s < 9 else {}
    return {
        **published,
        "EDEwP, defaults": bg.EDEwPClassifier(),
        "EDEwP, logistic": bg.EDEwPClassifier(loss="logistic"),
        "Ridge": ridge,
        "Tangent ridge": make_pipeline(bg.TangentCoordinates(), ridge),
        "Procrustes nearest neighbour": make_pipeline(bg.FrameDistances(), nearest),
    }


def main() -> None:
    data = load("eth80_32x32")
    images, labels = data["images"] / 255, data["y"]
    splits = StratifiedShuffleSplit(10, test_size=0.5, random_state=0)
    scores = []
    for s in DIMENSIONS:
        for train, test in splits.split(images, labels):
            frames = bg.AppearanceFrames(s, flatten=True)
            known, new = frames.fit_transform(images[train]), frames.transform(images[test])
            for name, model in models(s).items():
                correct = model.fit(known, labels[train]).score(new, labels[test])
                scores.append({"model": name, "s": s, "correct": 100 * correct})
    runs = pd.DataFrame(scores).groupby(["model", "s"], sort=False)["correct"]
    show("Objects classified correctly, %", runs.mean().unstack(), 1)
    show("Standard deviation over the splits", runs.std().unstack(), 1)


if __name__ == "__main__":
    main()
