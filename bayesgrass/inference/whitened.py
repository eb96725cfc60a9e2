"""A model's density with its frames anchored, in coordinates where its posterior is round."""

from typing import NamedTuple

import numpy as np

from bayesgrass.inference.anchor import Anchors
from bayesgrass.inference.metric import deviations
from bayesgrass.inference.regions import Region
from bayesgrass.inference.target import Densities, Group


class Chart(NamedTuple):
    """The particle at the point y is ``centre + y @ root``."""

    centre: np.ndarray
    root: np.ndarray
    inverse: np.ndarray
    log_volume: float

    @classmethod
    def of_scales(cls, centre: np.ndarray, scales: np.ndarray) -> "Chart":
        return cls(centre, np.diag(scales), np.diag(1 / scales), float(np.log(scales).sum()))

    def particles(self, points: np.ndarray) -> np.ndarray:
        particles = points @ self.root
        particles += self.centre
        return particles

    def points(self, particles: np.ndarray) -> np.ndarray:
        return (particles - self.centre) @ self.inverse

    def stretched(self, axes: np.ndarray, lengths: np.ndarray) -> "Chart":
        """The chart whose unit vectors are these orthonormal columns, times these lengths."""
        root, inverse = (axes * lengths).T @ self.root, self.inverse @ (axes / lengths)
        return Chart(self.centre, root, inverse, self.log_volume + float(np.log(lengths).sum()))

    def refitted(self, points: np.ndarray, gradients: np.ndarray) -> "Chart":
        """The chart in which these points and their gradients have one diagonal covariance.

        As in `Metric`, it is exact for a normal law whatever the sample. This chart counts as half
        as many draws as it has dimensions, which fills in what a small sample leaves out.
        """
        count, size = points.shape
        positions, curvatures = (
            (rows @ rows.T + size / 2 * np.eye(size)) / (count + size / 2)
            for rows in (deviations(sample.T[None])[0] for sample in (points, gradients))
        )
        values, vectors = np.linalg.eigh(positions)
        lengths = np.sqrt(np.maximum(values, 1e-12 * values[-1]))
        root = vectors * lengths
        products, axes = np.linalg.eigh(root.T @ curvatures @ root)
        chart = self._replace(centre=self.particles(points.mean(axis=0)))
        shrinking = np.maximum(products, 1e-12 * products[-1]) ** -0.25
        return chart.stretched(vectors, lengths).stretched(axes, shrinking)


class Whitened:
    """A `Group` over the points of a chart. Its prior takes in the anchors and the Jacobian.

    Its likelihood is zero outside the ``region``, if it has one.
    """

    has_gradients = True

    def __init__(
        self, group: Group, anchors: Anchors, chart: Chart, region: Region | None = None
    ) -> None:
        self.group, self.anchors, self.chart, self.region = group, anchors, chart, region

    def densities(self, points: np.ndarray, alpha: float, memo: dict | None = None) -> Densities:
        particles = self.chart.particles(points)
        prior, likelihood, gradient = self.group.densities(particles, alpha)
        prior = prior + self.anchors.add(particles, gradient) + self.chart.log_volume
        if self.region:
            likelihood = np.where(self.region.holds(particles), likelihood, -np.inf)
        return Densities(prior, likelihood, gradient @ self.chart.root.T)

    def gradient(self, points: np.ndarray, alpha: float, memo: dict | None = None) -> np.ndarray:
        particles = self.chart.particles(points)
        gradient = self.group.gradient(particles, alpha)
        self.anchors.add(particles, gradient)
        return gradient @ self.chart.root.T
