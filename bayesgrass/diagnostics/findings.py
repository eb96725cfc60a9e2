"""What a fit found and why it might be doubted, in sentences and in plain data."""

import math
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from .domains import population_sentences, repeat_warnings, transfer_sentence
from .evidence import SUPPORT, support
from .fits import Fit, Levels, frame_owners
from .predictions import (
    beats_chance,
    by_domain,
    range_warnings,
    roughness_warnings,
    score_sentence,
    score_warnings,
    scores,
)
from .subspace import SubspacePosterior
from .tables import direction_warnings, listed, summary_table
from .verdicts import BY_PRIOR, ROUGHLY, UNDETERMINED, WELL, bayes_factor, direction_table, percent
from .wide import known_scores, score_correlations, selection

PROB = 0.9
LISTED_FEATURES, NAMED_FEATURES, DESCRIBED_DIRECTIONS = 10, 4, 3


class Frame:
    """One subspace of a fit, with its tables."""

    def __init__(self, fit: Fit, name: str, owner: str) -> None:
        self.name, self.owner = name, owner
        self.posterior = SubspacePosterior(fit, name)
        self.subject = f"the {owner}'s subspace" if owner else "the subspace"
        self.table = summary_table(self.posterior, PROB, self.subject)
        self.ranked = self.table.sort_values("importance", ascending=False, kind="stable")
        self.directions = direction_table(self.posterior, PROB)
        self.radius = float(np.quantile(self.posterior.distances, PROB))
        self.correlations = score_correlations(self.posterior, PROB)
        self.selection = selection(self.posterior)
        sampled = direction_table(self.posterior.within, PROB)["status"]
        self.determined = int(sampled.isin([WELL, ROUGHLY]).sum())
        if not (sampled == BY_PRIOR).any():
            self.determined = max(self.determined, known_scores(self.correlations))

    def sentences(self) -> list[str]:
        """A sentence or two on each of the first directions, and a count of the rest."""
        found = []
        loadings_alone = " in its loadings" * (self.determined == self.posterior.d)
        for k, row in self.directions.head(DESCRIBED_DIRECTIONS).iterrows():
            subject = f"The {self.owner}'s direction {k}" if self.owner else f"Direction {k}"
            if row["status"] == UNDETERMINED:
                found.append(f"{subject} is undetermined{loadings_alone}.")
                continue
            degrees = (
                f"{row['degrees']:.{int(row['degrees'] < 3)}f}" if row["degrees"] > 0.1 else 0.1
            )
            found.append(f"{subject} is {row['status']}, to within {degrees}°. {self._weights(k)}")
        rest = self.directions["status"].iloc[DESCRIBED_DIRECTIONS:].value_counts(sort=False)
        if not rest.empty:
            counts = [f"{n} {'is' if n == 1 else 'are'} {status}" for status, n in rest.items()]
            whose = f"the {self.owner}'s" if self.owner else "the"
            found.append(f"Of {whose} other directions, {listed(counts)}.")
        return found + self._scores() + self._selection()

    def data(self) -> dict[str, Any]:
        """The figures behind the sentences."""
        return {
            "name": self.name,
            "domain": self.owner or None,
            "n_features": len(self.table),
            "credible_radius": self.radius,
            "score_correlations": self.correlations.tolist(),
            "selection": self.selection,
            "r_hat": self.table.attrs["r_hat"],
            "ess": self.table.attrs["ess"],
            "directions": _records(self.directions, "direction"),
            "leading_features": _records(self.ranked.head(LISTED_FEATURES), "feature"),
        }

    def _scores(self) -> list[str]:
        if not len(self.correlations) or self.posterior.d == self.posterior.p:
            return []
        shown = [f"{math.floor(1000 * x) / 1000:.3f}" for x in self.correlations.clip(max=0.999)]
        shown = shown if len(shown) <= DESCRIBED_DIRECTIONS else [f"{shown[-1]} in every direction"]
        whose = f"The {self.owner}'s" if self.owner else "The"
        return [f"{whose} scores correlate with the true ones by at least {listed(shown)}."]

    def _selection(self) -> list[str]:
        if self.selection is None:
            return []
        chosen, share = self.selection["features"], self.selection["false_share"]
        found = ["No single column is more likely than not to have a part."]
        if chosen:
            found = [
                f"Selected, with an inclusion probability over 50%: {_features(chosen)}. The "
                f"expected share of false ones among them is {percent(share)}."
            ]
        return found + [
            f"The correlated columns {_features(group['features'])} stand in for each other: the "
            f"probability is {percent(group['probability'])} that one has a part, but the data do "
            "not say which."
            for group in self.selection["stand_ins"][:DESCRIBED_DIRECTIONS]
        ]

    def _weights(self, k: Any) -> str:
        column = f"loading_{k}"
        clear = self.table[self.table[f"{column}_low"] * self.table[f"{column}_high"] > 0]
        weights = clear[column].sort_values(key=abs, ascending=False, kind="stable")
        if weights.empty:
            return "No single feature's weight in it is clearly other than zero."
        named = [
            f"{_in_sentence(name)} ({weight:+.2f})"
            for name, weight in weights.head(NAMED_FEATURES).items()
            if abs(weight) >= abs(weights.iloc[0]) / 5
        ]
        return f"Its largest clear weight{'s are' if len(named) > 1 else ' is'} on {listed(named)}."


class Findings:
    """Everything that is said about a fit, computed once.

    Parameters
    ----------
    fit : fitted estimator
    left_out : DataFrame or None
        Its leave-one-out predictions. Without them, nothing is said about predictions.
    levels : Levels
    """

    def __init__(self, fit: Fit, left_out: pd.DataFrame | None, levels: Levels) -> None:
        if levels.is_population and left_out is not None:
            left_out = left_out.assign(domain="all")
        self.fit, self.left_out, self.levels, self.domains = fit, left_out, levels, levels.domains
        self.frames = [Frame(fit, name, owner) for name, owner in frame_owners(fit).items()]
        self.d = self.frames[0].posterior.d
        self.found = any(frame.table.attrs["found"] for frame in self.frames)
        self.factor = support(fit.idata_)
        self.predictions = {} if left_out is None else by_domain(left_out)
        classes = getattr(fit, "classes_", None)
        self.scores = {name: scores(rows, classes) for name, rows in self.predictions.items()}

    def data(self) -> dict[str, Any]:
        """The findings as dicts, lists, text and finite numbers."""
        table, domains, transfer = self.fit.dimensions_, self.domains, self.fit.transfer_
        if transfer is not None:
            helped = domains is not None and domains["helped"].iloc[-1]
            transfer = {
                "helped": helped,
                "probability": transfer.probability,
                "strength": transfer.strength,
            }
        return _plain(
            {
                "found": self.found,
                "headline": self._headline(),
                "sentences": self._sentences(),
                "distrust": self._distrust(),
                "notes": [*self._messages("notes"), self._assumption()],
                "n_components": self.d,
                "prob": PROB,
                "evidence": self.factor
                and dict(zip(("log_bayes_factor", "se"), self.factor, strict=True)),
                "dimensions": None if table is None else _records(table.sort_index(), "d"),
                "transfer": transfer,
                "domains": None if domains is None else _records(domains, "domain"),
                "frames": [frame.data() for frame in self.frames],
                "leave_one_out": self.scores,
            }
        )

    def _headline(self) -> str:
        if not self.found:
            return self.frames[0].table.attrs["verdict"]
        counts = [frame.determined for frame in self.frames]
        if min(counts) == self.d:
            return "One direction was found." if self.d == 1 else f"{self.d} directions were found."
        if len(set(counts)) > 1:
            pairs = zip(counts, self.frames, strict=True)
            shares = [f"{_directions(n) if n else 'none'} in the {one.owner}" for n, one in pairs]
            return f"The data determine {listed(shares)}."
        if counts[0] > 0:
            return f"Of {_directions(self.d)} fitted, the data determine {counts[0]}."
        if any((frame.directions["status"] == BY_PRIOR).any() for frame in self.frames):
            return "The subspace is set by the prior more than by the data."
        return "The response depends on the features, but the data do not fix the directions."

    def _sentences(self) -> list[str]:
        found = []
        if self.found and self.factor is not None:
            found.append(
                f"The data favour {_directions(self.d)} over none by a Bayes factor of "
                f"{bayes_factor(self.factor.value)}."
            )
        if self.found:
            found += self._choice() + [text for one in self.frames for text in one.sentences()]
        else:
            found.append("The loadings and importances describe noise: do not interpret them.")
        found += self._transfer()
        scored = {name: score for name, score in self.scores.items() if score["rows"] > 1}
        return found + [score_sentence(score, self._rows(name)) for name, score in scored.items()]

    def _choice(self) -> list[str]:
        table = self.fit.dimensions_
        if table is None or self.d not in table.index:
            return []
        chances = table["probability"]
        text = (
            f"That number was chosen from 0 to {table.index.max()}, and has posterior probability "
            f"{percent(chances[self.d])}"
        )
        rivals = chances.drop(self.d).sort_values(ascending=False)
        rivals = [f"{percent(value)} for {d}" for d, value in rivals.items() if value >= 0.05]
        return [f"{text}, against {listed(rivals)}." if rivals else f"{text}."]

    def _transfer(self) -> list[str]:
        if self.domains is None:
            return []
        if self.levels.is_population:
            return population_sentences(self.domains)
        return [transfer_sentence(self.domains, self.fit.transfer_)]

    def _distrust(self) -> list[str]:
        found = self._messages("warnings")
        for frame in self.frames:
            if self.found and not frame.table.attrs["found"]:
                found += direction_warnings(frame.subject, frame.directions)
        untested = self.found and self.factor is None and self.fit.dimensions_ is None
        if untested and not any(map(beats_chance, self.scores.values())):
            found.append(
                "This may be noise: the model offers no Bayes factor, and its left-out predictions "
                'do not clearly beat a constant. Fit with n_components="auto" to test it.'
            )
        if self.factor is not None and abs(self.factor.value - SUPPORT) < 2 * self.factor.se:
            found.append(
                "The evidence is within Monte Carlo error of the threshold, so another seed may "
                "change whether a direction is found. Sample with more draws."
            )
        for name, score in self.scores.items():
            found += score_warnings(score, self._rows(name), self.found)
            found += roughness_warnings(self.predictions[name], self._rows(name))
            found += range_warnings(self.predictions[name], self._rows(name))
        if not self.levels.has_groups:
            found += repeat_warnings(list(self.fit.domains_))
        return found

    def _assumption(self) -> str:
        shared = len(self.fit.domains_) > len(self.frames) and not self.levels.is_population
        return (
            f"The intervals assume the model, with {_directions(self.d)}"
            f"{' in a subspace that the source and the target share' * shared}."
        )

    def _messages(self, kind: str) -> list[str]:
        return list(dict.fromkeys(text for one in self.frames for text in one.table.attrs[kind]))

    def _rows(self, domain: str) -> str:
        is_named = len(self.fit.domains_) > 1 and not self.levels.is_population
        return f"{domain} rows" if is_named else "rows"


def _directions(count: int) -> str:
    return "one direction" if count == 1 else f"{count} directions"


def _features(names: list) -> str:
    rest = [f"{len(names) - LISTED_FEATURES} more"] * (len(names) > LISTED_FEATURES)
    return listed([*map(_in_sentence, names[:LISTED_FEATURES]), *rest])


def _in_sentence(feature: object) -> str:
    if not isinstance(feature, str):
        return f"column {feature}"
    # Unless it is isolated, a right-to-left name drags the number after it out of place.
    reversing = any(unicodedata.bidirectional(letter) in {"R", "AL"} for letter in feature)
    return f"\u2068{feature}\u2069" if reversing else feature


def _records(table: pd.DataFrame, index: str) -> list[dict[str, Any]]:
    return table.rename_axis(index).reset_index().to_dict("records")


def _plain(value: Any) -> Any:
    """The value in JSON's types, with None for a number that is not finite."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
