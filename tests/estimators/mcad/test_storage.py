"""Saved fits come back whole, and a file that is not one is refused."""

import json
import os
import re
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import bayesgrass as bg
from bayesgrass.modelling.posterior import Transfer
from bayesgrass.modelling.saving.packing import Packer, unpack
from bayesgrass.modelling.saving.schema import RECORDS

FORMAT_1 = Path(__file__).parent / "format_1"
QUICK = {"draws": 100, "chains": 2, "random_state": 0}


def simulate(n, p, seed, classes=None):
    """Rows whose response follows the first column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p)), columns=["=dose", "âge/y", *map(str, range(2, p))])
    y = pd.Series(X["=dose"] + 0.3 * rng.normal(size=n), name="outcome")
    return X, y if classes is None else (y > 0).map(dict(enumerate(classes)).get).astype(object)


def two_domains(classes=None, widths=(3, 3)):
    (X, y), (Z, xi) = simulate(40, widths[0], 1, classes), simulate(25, widths[1], 2, classes)
    return {"X": X, "y": y, "X_target": Z, "y_target": xi.where(xi.index < 15)}


def arrays(classes=None):
    X, y = simulate(40, 6, 1, classes)
    return {"X": X.to_numpy(), "y": np.array(y.tolist())}


CASES = {
    "regressor": ("MCADRegressor", {"max_components": 1}, two_domains()),
    "classifier": ("MCADClassifier", {"n_components": 1}, two_domains(["no", "sí"], (3, 4))),
    "reduced arrays": (
        "MCADRegressor",
        {"n_components": 1, "max_features": 4, "likelihood": "inverse", "slices": (-0.5, 0.5)},
        arrays(),
    ),
    "numeric labels": (
        "MCADClassifier",
        {"prior": "procrustean", "prior_components": np.eye(6)[:1]},
        arrays([-1, 1]),
    ),
}


def outputs(fit, X, domain=None):
    spread = fit.predict_proba if hasattr(fit, "classes_") else fit.predict_interval
    return [method(X, domain=domain) for method in (fit.predict, spread, fit.transform)]


@pytest.mark.filterwarnings("ignore::bayesgrass.errors.BayesgrassWarning")  # few draws
@pytest.mark.parametrize("case", CASES)
def test_a_loaded_fit_is_the_fit(case, tmp_path):
    name, params, data = CASES[case]
    fit = getattr(bg, name)(**params, **QUICK).fit(**data)
    loaded = bg.load(fit.save(tmp_path / "fit.nc"))

    assert type(loaded) is type(fit)
    assert repr(clone(loaded)) == repr(fit)
    assert set(vars(loaded)) == set(vars(fit))
    pd.testing.assert_frame_equal(loaded.choices_, fit.choices_)
    assert loaded.idata_.identical(fit.idata_)
    assert loaded.findings() == fit.findings()
    for domain, rows in {"source": "X", "target": "X_target"}.items():
        if rows in data:
            ours, theirs = (outputs(one, data[rows], domain) for one in (loaded, fit))
            for a, b in zip(ours, theirs, strict=True):
                np.testing.assert_array_equal(a, b, strict=True)
    assert list(loaded.model_.named_vars) == list(fit.model_.named_vars)
    assert az.from_netcdf(tmp_path / "fit.nc")["posterior"].equals(fit.idata_["posterior"])


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_format_1_still_loads(name, tmp_path):
    """The files are fits of `simulate`, and the JSON is what they gave before they were saved."""
    expected = json.loads((FORMAT_1 / "expected.json").read_text(encoding="utf-8"))[name]
    fit = bg.load(FORMAT_1 / f"{name}.nc")
    for domain, width in zip(
        ("source", "target"), (3, 3 if name == "regressor" else 4), strict=True
    ):
        predicted, spread, scores = outputs(fit, simulate(4, width, 3)[0], domain)
        assert predicted.tolist() == pytest.approx(expected[domain]["predicted"], abs=1e-6)
        np.testing.assert_allclose(spread, expected[domain]["spread"], atol=1e-5)
        np.testing.assert_allclose(scores, expected[domain]["scores"], atol=1e-6)
    assert abs(fit.components_[0, 0]) > 0.9
    assert fit.findings()["found"]
    assert "âge/y" in fit.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "eta" in fit.model_.named_vars
    assert bg.load(fit.save(tmp_path / "again.nc")).findings() == fit.findings()


@pytest.fixture(scope="module", params=["format 1", "format 2"])
def content(request, tmp_path_factory):
    path = FORMAT_1 / "regressor.nc"
    if request.param == "format 2":
        path = bg.load(path).save(tmp_path_factory.mktemp("saved") / "fit.nc")
    return path.read_bytes()


@pytest.fixture
def saved(content, tmp_path):
    (tmp_path / "fit.nc").write_bytes(content)
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("share", [0, 0.00002, 0.01, 0.5, 0.9999])
def test_a_truncated_file_is_refused(saved, share):
    os.truncate(saved, int(share * saved.stat().st_size))
    with pytest.raises(ValueError, match="truncated or damaged"):
        bg.load(saved)


def test_one_wrong_bit_in_the_draws_is_noticed(saved):
    with h5py.File(saved) as file:
        draws = file["posterior/eta"].id
        offset = draws.get_offset() or draws.get_chunk_info(0).byte_offset
    content = bytearray(saved.read_bytes())
    content[offset + 16] ^= 1
    saved.write_bytes(content)
    with pytest.raises(ValueError, match="truncated or damaged"):
        bg.load(saved)


def test_swapped_feature_names_are_noticed(saved):
    content = saved.read_bytes()
    before, after = rb'"=dose", "\u00e2ge/y"', rb'"\u00e2ge/y", "=dose"'
    assert before in content
    saved.write_bytes(content.replace(before, after))
    with pytest.raises(ValueError, match="truncated or damaged"):
        bg.load(saved)


def test_a_zeroed_sector_in_the_text_is_refused_before_hdf5_loops_on_it(saved):
    content = saved.read_bytes()
    heaps = [found.start() for found in re.finditer(b"GCOL", content)]
    for start in heaps[0] + 16, heaps[-1] + 16:
        saved.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
        with pytest.raises(ValueError, match="truncated or damaged"):
            bg.load(saved)


def test_a_change_anywhere_in_format_2_is_refused(tmp_path):
    path = bg.load(FORMAT_1 / "regressor.nc").save(tmp_path / "fit.nc")
    content = path.read_bytes()
    for at in [*np.random.default_rng(0).integers(8, len(content), 25), len(content) - 1]:
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(ValueError, match="truncated or damaged"):
            bg.load(path)


def test_saving_keeps_the_mode_of_the_file_it_replaces(saved):
    saved.chmod(0o600)
    assert bg.load(saved).save(saved).stat().st_mode & 0o777 == 0o600


def test_a_foreign_file_is_refused(saved):
    xr.DataTree.from_dict({"posterior": xr.Dataset({"x": 1.0})}).to_netcdf(saved)
    with pytest.raises(ValueError, match=r"not a saved bayesgrass fit.*az\.from_netcdf"):
        bg.load(saved)
    saved.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a netCDF-4 file"):
        bg.load(saved)


def test_a_newer_file_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs.update(format_version=99, bayesgrass_version="9.0")
    with pytest.raises(ValueError, match=r"format 99, written by bayesgrass 9\.0.*Upgrade"):
        bg.load(saved)


def test_a_file_cannot_name_another_class(tmp_path):
    saved = tmp_path / "fit.nc"
    saved.write_bytes((FORMAT_1 / "regressor.nc").read_bytes())
    with h5py.File(saved, "r+") as file:
        file["fit"].attrs["estimator"] = "lazy_loader"
    with pytest.raises(ValueError, match="damaged"):
        bg.load(saved)


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    fit, before = bg.load(saved).set_params(draws=7), saved.read_bytes()

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        fit.save(saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)


def test_saving_names_its_mistakes(saved):
    with pytest.raises(NotFittedError):
        bg.MCADRegressor().save(saved)
    with pytest.raises(IsADirectoryError, match="name a file"):
        bg.load(saved).save(saved.parent)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        bg.load(saved).save(saved.parent / "absent" / "fit.nc")


def test_packing_keeps_types_and_refuses_objects():
    value = {1: (None, True, 2**70, float("inf")), "type": [Transfer(0.5, 1.0, False), "é"]}
    packer = Packer()
    text = json.dumps(packer.pack(value))
    assert repr(unpack(json.loads(text), packer.group())) == repr(value)
    with pytest.raises(TypeError, match="without pickle"):
        packer.pack([print])


def test_the_manual_gives_every_record_with_its_fields():
    page = (Path(__file__).parents[3] / "docs" / "saved-fits.md").read_text(encoding="utf-8")
    rows = {line.split("`")[1]: line for line in page.splitlines() if line.startswith("| `")}
    for name, (_, keys) in RECORDS.items():
        assert re.findall(r"`(\w+)`", rows[name].split("|")[2]) == keys.split(), name
