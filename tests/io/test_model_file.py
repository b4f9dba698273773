import io
import json
import zipfile

import numpy as np
import pytest

import radiofix
from radiofix import InputError, Model
from radiofix.io.model_file import read_archive, write_archive
from radiofix.site.schema import Device


@pytest.fixture
def saved(home, tmp_path):
    site = home.site.model_copy(update={"devices": (Device(id="ana-phone"),)})
    model = radiofix.calibrate(home.survey, site=site, method="lateration", output=tmp_path / "m")
    return model, tmp_path / "m"


def rewritten(path, change, **members):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(contents["model.json"])
    change(header)
    contents |= {"model.json": json.dumps(header)} | {f"{k}.npy": v for k, v in members.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def test_a_model_reads_back_holds_no_devices_and_saves_the_same_bytes(saved):
    model, path = saved
    before = path.read_bytes()
    assert Model.load(path) == model
    assert not model.site.devices
    Model.load(path).save(path)
    assert path.read_bytes() == before


def test_arrays_read_back(tmp_path):
    write_archive(tmp_path / "m", {}, {"grid": np.eye(3, dtype=np.float32)[:2].T})
    assert read_archive(tmp_path / "m")[1]["grid"].tolist() == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=99), "version 99; upgrade"),
        (lambda header: header.update(method="magic"), "damaged model: method"),
        (lambda header: header["path_loss"]["site"].update(exponent=np.nan), "exponent"),
    ],
)
def test_a_changed_header_is_refused(saved, change, message):
    with pytest.raises(InputError, match=message):
        Model.load(rewritten(saved[1], change))


def test_a_pickle_is_never_loaded(saved):
    np.save(pickled := io.BytesIO(), np.array([print], object))
    with pytest.raises(InputError, match="not a model"):
        Model.load(rewritten(saved[1], dict, extra=pickled.getvalue()))


def test_a_cut_file_is_refused(saved):
    _, path = saved
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="not a model"):
        Model.load(path)


def test_saving_never_replaces_another_kind_of_file(saved, tmp_path):
    (tmp_path / "site.toml").write_text("name = 'mine'")
    with pytest.raises(InputError, match="is not a model"):
        saved[0].save(tmp_path / "site.toml")
