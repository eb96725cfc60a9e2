"""CDEP on FG-NET's facial landmarks: Shaw's (2014) Tables 4.6 and 4.7.

Table 4.6 identifies people, from their images up to the age of 18 to their later ones. Table 4.7
estimates age when half of the shapes are rotated. A rotation changes a shape's basis and not its
span, so there is a shift only if the frames are left unaligned. An argument sets the number of
replicates.
"""

import sys

import numpy as np
from common import load, show
from scipy.linalg import polar
from shift_methods import baselines, cde_variants, halves, named, ridge, summarise

import bayesgrass as bg

NAMES = "constant PCR CS KMM IS CDEP1 CDEP2 CDEP3 CDEP4"
PUBLISHED = {
    "identity": "1.39/0.52 5.79/3.85 3.52/3.56 5.79/3.85 8.75/5.41 4.44/3.41 12.55/9.11 3.98/3.26 "
    "12.73/9.11",
    "upright": "9.72/9.61 6.33/61.14 6.82/27.53 6.40/58.47 6.31/60.57 8.76/8.43 8.41/8.39 "
    "8.76/8.43 8.44/8.48",
    "rotated": "9.70/9.92 6.41/6.49 7.62/8.71 6.82/6.71 6.42/6.47 8.64/8.67 8.48/8.57 8.64/8.67 "
    "8.46/8.59",
}


def identity(data, rng):
    """Each method's percentage of correct identities in the source and the target."""
    young, person = data["age"] <= 18, data["person"]
    (train, test), (seen, unseen) = (halves(np.flatnonzero(mask), rng) for mask in (young, ~young))
    frames = bg.LandmarkFrames().fit(data["landmarks"][np.r_[train, seen]])
    frames, people = frames.transform(data["landmarks"]), np.unique(person[train])
    given = frames[train], (person[train, None] == people).astype(float), frames[seen], 10
    methods = baselines(*given) | cde_variants(*given)
    guesses = {name: [f(frames[test]), f(frames[unseen])] for name, f in methods.items()}

    # If growing up moved all faces in the same way, centring each domain would undo it.
    shift = frames[seen].mean(axis=0) - frames[train].mean(axis=0)
    guesses["ridge, each centred"] = [guesses["ridge"][0], methods["ridge"](frames[unseen] - shift)]
    cde = bg.CDE(10, mu="cv", kind="classes", center="each")
    model = ridge(cde.fit_transform(frames[train], person[train], X_target=frames[seen]), given[1])
    scores = cde.transform(frames[test], "source"), cde.transform(frames[unseen])
    guesses["CDEP2, center='each'"] = [model.predict(part) for part in scores]
    return {
        name: [
            100 * np.mean(people[g.argmax(axis=1)] == person[k])
            for g, k in zip(both, (test, unseen), strict=True)
        ]
        for name, both in guesses.items()
    }


def rotation(data, rng, source):
    """Each method's mean absolute error in years, in the source and the target."""
    age, shapes = data["age"], data["landmarks"].astype(float)
    frames = np.array([polar(shape - shape.mean(axis=0))[0] for shape in shapes])
    upright, rotated = halves(np.arange(len(age)), rng)
    for k, angle in zip(rotated, rng.uniform(0, np.pi / 16, len(rotated)), strict=True):
        frames[k] = frames[k] @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    domains = (upright, rotated) if source == "upright" else (rotated, upright)
    (train, test), (seen, unseen) = (halves(rows, rng) for rows in domains)
    given = frames[train], np.sqrt(age[train]), frames[seen], 30
    methods = baselines(*given) | cde_variants(*given)
    methods["CDEP2, align=False"] = cde_variants(*given, [2], align=False)["CDEP2"]
    return {
        name: [np.abs(f(frames[k]).clip(0) ** 2 - age[k]).mean() for k in (test, unseen)]
        for name, f in methods.items()
    }


def main(replicates: int = 10) -> None:
    data, rng = load("fgnet_landmarks"), np.random.default_rng(0)
    records = [identity(data, rng) for _ in range(replicates)]
    table = summarise(records, named(NAMES, PUBLISHED["identity"]))
    show(f"Identity (% correct), {replicates} replicates", table)
    for source in ("upright", "rotated"):
        records = [rotation(data, rng, source) for _ in range(replicates)]
        table = summarise(records, named(NAMES, PUBLISHED[source]))
        show(f"Age (MAE in years), source {source}, {replicates} replicates", table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
