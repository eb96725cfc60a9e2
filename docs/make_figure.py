"""Draw docs/figure.png, the README's figure. Run it with `uv run python docs/make_figure.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

import bayesgrass as bg

X, y = load_wine(return_X_y=True, as_frame=True)
X = X.rename(columns={"od280/od315_of_diluted_wines": "OD280/OD315"})
X.columns = X.columns.str.replace("_", " ")
cultivar = y.map(lambda code: f"Cultivar {code + 1}")
fit = bg.MCADClassifier(n_components=2, random_state=0).fit(X, cultivar)

plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
figure, (left, right) = plt.subplots(1, 2, figsize=(11.5, 4.3), layout="constrained")
figure.get_layout_engine().set(wspace=0.06, h_pad=0.1, w_pad=0.1)
bg.plot_importance(fit, ax=left)
bg.plot_projection(fit, ax=right)
heading = {"loc": "left", "fontweight": "bold", "pad": 24}
left.set_title("What tells the cultivars apart?", **heading)
right.set_title(f"The {len(X)} wines on the fitted plane", **heading)
figure.savefig(Path(__file__).with_name("figure.png"), dpi=130)
