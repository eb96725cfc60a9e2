"""Adaptive tempered sequential Monte Carlo for any continuous PyMC model."""

import json
import time
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr
from joblib import cpu_count
from pytensor.gradient import NullTypeGradError

from bayesgrass.errors import BayesgrassWarning
from bayesgrass.inference import runners
from bayesgrass.inference.backends import check_backend, use_backend
from bayesgrass.inference.chain import Chain, run_chain
from bayesgrass.inference.gauge import Structure
from bayesgrass.inference.health import doubts, evidence_doubts
from bayesgrass.inference.mass import prior_mass
from bayesgrass.inference.path import Path, from_prior
from bayesgrass.inference.pilot import can_anchor, choose_path
from bayesgrass.inference.pointwise import add_log_likelihood, subsample_warnings
from bayesgrass.inference.prior import check_variables
from bayesgrass.inference.results import add_messages, to_tree
from bayesgrass.inference.settings import check_count, check_size, make_settings
from bayesgrass.inference.target import Target
from bayesgrass.inference.update import Earlier, update_path
from bayesgrass.likelihoods.terms import terms_of

type Move = Literal["auto", "hamiltonian", "random_walk"]
type Start = Literal["auto", "prior"] | xr.DataTree

# A quicker gradient is mostly Python, where threads only take turns.
THREADED_SECONDS = 1e-3
AFRESH = "The earlier draws were no sound start for this model, so it was sampled afresh."


def sample_smc(
    draws: int = 1000,
    *,
    chains: int = 4,
    particles: int | None = None,
    move: Move = "auto",
    moves: int | None = None,
    threshold: float = 0.7,
    schedule: int | Sequence[float] | None = None,
    start: Start = "auto",
    start_model: pm.Model | None = None,
    backend: str = "numpy",
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
    log_likelihood: bool = True,
    model: pm.Model | None = None,
) -> xr.DataTree:
    """Sample a PyMC model by tempered SMC, and estimate its evidence.

    Particles start from a law that a short pilot fits near the posterior, or from the prior. Each
    stage reweights them towards the posterior, resamples them and moves them. Observed variables
    and all potentials count as likelihood. Nothing is compiled. Ctrl-C keeps the chains that have
    finished.

    Parameters
    ----------
    draws : int
        Draws in each chain.
    chains : int
        Independent runs. They are compared with each other, and give the evidence its error.
    particles : int, optional
        The population of each chain, from 16 to 100,000. By default it is ``draws`` for up to 16
        unknowns, falling to a fifth of that past 160, and at least 100. Further moves at the last
        stage supply the other draws.
    move : {"auto", "hamiltonian", "random_walk"}
        "auto" is Hamiltonian if the model has gradients.
    moves : int, optional
        Moves in each stage. By default they go on until the particles have mixed.
        ``move="random_walk", moves=1`` with a ``schedule`` is the scheme of Shaw (2014).
    threshold : float
        The fraction of the effective sample size that each stage keeps.
    schedule : int or sequence, optional
        Fixed powers that rise to 1, or a number of equal steps.
    start : {"auto", "prior"} or DataTree
        "auto" starts near the posterior, unless the pilot does not settle, the model has no
        gradient or over 1000 unknowns, or ``moves`` or ``schedule`` is set. The posterior's
        ``attrs["start"]`` says which it was. An earlier result is updated, or sampled afresh
        with a note if it had warnings or the two posteriors are far apart.
    start_model : Model, optional
        The model of that earlier result, with the same free variables and its own data.
    backend : {"numpy", "jax"}
        What computes the densities and gradients. "jax" needs the ``jax`` extra, compiles the model
        for a few seconds, and uses JAX's default device. It is meant for many rows on a GPU.
    cores : int, optional
        Threads for the chains. By default they run on the current ``dask.distributed`` cluster,
        or else on as many cores as help. The draws do not depend on it.
    random_seed : int or Generator, optional
    progressbar : bool
        Shown on a terminal or in a notebook.
    log_likelihood : bool
        Whether to store the pointwise log-likelihood: see `compute_log_likelihood`.
    model : Model, optional
        By default, that of the ``with`` block.

    Returns
    -------
    DataTree
        PyMC's usual groups, with ``tempering`` (each stage of each chain) and ``evidence``, which
        `log_evidence` reads.

    Warns
    -----
    BayesgrassWarning
        If the particles did not mix, the chains disagree, or the likelihood was NaN. The result
        keeps these sentences, and `summary` repeats them.

    Examples
    --------
    >>> import bayesgrass as bg
    >>> with pm.Model():
    ...     line = bg.Uniform("line", p=3, d=1)
    ...     _ = pm.Potential("pull", 5 * line[0, 0] ** 2)
    ...     idata = sample_smc(random_seed=1)
    >>> abs(bg.log_evidence(idata).value - 2.8433) < 0.1
    True
    """
    run = Sampling(
        pm.modelcontext(model),
        draws=draws,
        chains=chains,
        particles=particles,
        move=move,
        moves=moves,
        threshold=threshold,
        schedule=schedule,
        start=start,
        start_model=start_model,
        backend=backend,
        cores=cores,
        random_seed=random_seed,
    )
    tree = run.result(progressbar=progressbar, keep_finished=True)
    if log_likelihood:
        with runners.one_blas_thread():
            add_log_likelihood(tree, run.model, whole=True)
        add_messages(tree, "warnings", subsample_warnings(tree))
    warn_of(tree)
    return tree


def warn_of(tree: xr.DataTree) -> None:
    """Raise a result's stored warnings, in the name of the caller's caller."""
    for sentence in json.loads(tree["posterior"].attrs["warnings"]):
        warnings.warn(sentence, BayesgrassWarning, stacklevel=3)


class Sampling:
    """A run that is ready, and on a cluster has already started. See `sample_smc`.

    ``start`` gives rough posterior draws (n, ...) of some unconstrained variables by name, a
    uniform or Procrustean frame standing for its own latent. They are moved until they settle, with
    no tempering, so the result has no evidence and no weighing of separate modes.
    """

    def __init__(
        self,
        model: pm.Model,
        *,
        draws: int,
        chains: int,
        particles: int | None = None,
        move: Move = "auto",
        moves: int | None = None,
        threshold: float = 0.7,
        schedule: Any = None,
        cores: int | None = None,
        random_seed: Any = None,
        start: Start | Mapping[str, np.ndarray] = "auto",
        start_model: pm.Model | None = None,
        backend: str = "numpy",
    ) -> None:
        check_variables(model, proper=True)
        check_backend(backend)
        self.model, self.chains = model, check_count(chains, "chains")
        threads = min(chains, cpu_count() if cores is None else check_count(cores, "cores"))
        rough = start if isinstance(start, dict) else None
        earlier = _earlier(model, start, start_model) if rough is None else None
        with runners.one_blas_thread():
            self.target = _target(model, move, phased=schedule is None and rough is None)
            layout = self.target.layout
            settings = make_settings(layout.size, draws, particles, threshold, schedule, moves)
            self.settings = settings._replace(start=rough)
            check_size(layout, self.settings, chains, threads)
            self.structure = Structure.of(use_backend(self.target, backend))
            if cores is None and threads > 1 and self._gradient_seconds() < THREADED_SECONDS:
                threads = 1

        entropy = np.random.default_rng(random_seed).integers(2**63, size=2)
        *seeds, self._spare = np.random.SeedSequence(entropy.tolist()).spawn(chains + 1)
        may_fit = rough is None and schedule is None and moves is None
        self._may_fit = may_fit and (earlier is not None or start == "auto")
        self._particles, self._backend, self._update = particles, backend, None
        self._known = self.structure, [term for term in terms_of(model) if term]
        with runners.one_blas_thread():
            self.target.mass = prior_mass(model, self.target, self._spare)
            if earlier:
                most, rng = particles or max(draws, 100), np.random.default_rng(self._spare)
                self._update = update_path(earlier, self.target, *self._known, chains, most, rng)
        self.is_update = self._update is not None
        self._notes = [AFRESH] if earlier and not self.is_update else []
        client = runners.cluster_client() if cores is None else None
        self.run = (
            runners.LocalRun(lambda *given: self._job(*given), seeds, threads)
            if client is None
            else runners.ClusterRun(self._job, seeds, client)
        )

    @cached_property
    def _job(self) -> runners.Job:
        """Choosing the path may take long, so a local run does it under the progress bar."""
        with runners.one_blas_thread():
            self.path, settings = self._path(np.random.default_rng(self._spare)), self.settings
        if self.path.given is not None:
            self.settings = settings._replace(particles=self.path.given.shape[1])
        elif self.path.slow and self._particles is None:
            fewer = min(settings.particles, max(-(-settings.draws // 6), 100))
            self.settings = settings._replace(particles=fewer)
        return partial(run_chain, self.target, self.path, self.settings)

    def _path(self, rng: np.random.Generator) -> Path:
        target, population = self.target, self.chains * self.settings.particles
        known = self._known
        if self._update:
            return self._update
        if not (self._may_fit and target.is_normalised):
            return from_prior(target, self.structure)
        if len(target.phases) > 1 and can_anchor(target, known[1]):
            whole, first = target.in_one_phase()
            path = choose_path(use_backend(whole, self._backend), *known, population, rng)
            if path.start == "fitted":
                return path._replace(first=choose_path(first, *known, population // 2, rng))
        return choose_path(target, *known, population, rng)

    def _gradient_seconds(self) -> float:
        particles = self.target.draw(np.random.default_rng(0), self.settings.particles)
        self.target.phases[-1][-1].densities(particles, 1.0)
        start = time.thread_time()
        self.target.phases[-1][-1].densities(particles, 1.0)
        return time.thread_time() - start

    def result(
        self, *, progressbar: bool, title: str = "", keep_finished: bool = False
    ) -> xr.DataTree:
        """Wait for the chains. The warnings are stored in the result, and not raised."""
        start = time.perf_counter()
        finished: dict[int, Chain] = {}
        sentences = []
        try:
            with runners.progress(self.chains, title, progressbar) as report:
                _ = self._job
                self.run.wait(finished, report)
        except KeyboardInterrupt:
            if not (keep_finished and finished):
                raise
            sentences.append(
                f"Sampling was interrupted: {len(finished)} of {self.chains} chains are kept."
            )
        chains = [finished[index] for index in sorted(finished)]
        target = self.target
        with runners.one_blas_thread():
            tree = to_tree(self.model, target, chains)
        tree["posterior"].attrs.update(
            inference_library="bayesgrass",
            sampling_time=time.perf_counter() - start,
            particles=self.settings.particles,
            start=self.path.start,
            move="hamiltonian" if target.has_gradients else "random_walk",
        )
        _add_start_error(tree["evidence"], self.path.error)
        sentences += doubts(chains, self.settings, target, self.structure)
        if not tree["evidence"].attrs["refusal"]:
            sentences += evidence_doubts(chains, self.settings)
        add_messages(tree, "warnings", sentences)
        notes = [note for term in terms_of(self.model) if term for note in term.notes]
        add_messages(tree, "notes", notes + self._notes)
        return tree


def _earlier(model: pm.Model, start: Any, start_model: Any) -> Earlier | None:
    if isinstance(start, xr.DataTree):
        earlier = Earlier(start, start_model)
        earlier.check(model)
        return earlier
    if not isinstance(start, str) or start not in ("auto", "prior"):
        raise ValueError(f"start must be 'auto', 'prior' or an earlier result; got {start!r}.")
    if start_model is not None:
        raise ValueError("start_model needs its result too: pass that as start.")
    return None


def _add_start_error(evidence: Any, error: float) -> None:
    """An update knows the ratio of two evidences, so the earlier one's error carries over."""
    evidence["se"] = np.hypot(evidence["se"], error)
    if np.isnan(error):
        for name in ("log_evidence", "last_phase", "value"):
            evidence[name] = evidence[name] * np.nan
        evidence.attrs["refusal"] = "It is an update of a result that had no evidence."


def _target(model: pm.Model, move: Move, phased: bool) -> Target:
    if move not in ("auto", "hamiltonian", "random_walk"):
        raise ValueError(f"move must be 'auto', 'hamiltonian' or 'random_walk'; got {move!r}.")
    try:
        return Target(model, has_gradients=move != "random_walk", phased=phased)
    except (NotImplementedError, NullTypeGradError) as error:
        if move == "hamiltonian":
            raise ValueError(f"The model has no gradient ({error}). Use move='auto'.") from error
        return Target(model, has_gradients=False, phased=phased)
