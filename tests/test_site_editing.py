import pytest

from radiofix import Site
from radiofix.core.errors import InputError
from radiofix.formats.site_file import read_site
from radiofix.service.site_editing import save_site

SHOP = """\
# Measured with a tape.
units = "cm"  # not metres

[[floors]]
id = "0"
outline = [[0, 0], [2_000, 0], [2_000, 1200.0], [0, 1200.0]]
walls = [
    [[1200, 0], [1200, 8e2]],  # the store room
    [[100, 0], [100, 300]],
]

[[anchors]]
id = "door"
x = 50  # from the hinge
y = 6e2

# At the back.
[[anchors]]
id = "till"
x = 1_900
y = 100

# Keep these private.
[[devices]]
id = "02:00:00:00:00:01"
name = 'Trolley 1'
"""
DEVICES = SHOP[SHOP.index("# Keep these") :]
TRIANGLE = [[0, 0], [4.25, 0], [4.25, 3]]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "site.toml").write_text(SHOP)
    return tmp_path / "site.toml"


def save(path, edit):
    fields = read_site(path).model_dump(mode="json", exclude={"devices"})
    edit(fields)
    site = Site.model_validate(fields)
    save_site(path, site)
    assert read_site(path).without_devices() == site
    return path.read_text()


def test_moving_an_anchor_changes_one_number(path):
    text = save(path, lambda site: site["anchors"][0].update(x=1.25))
    assert text == SHOP.replace("x = 50 ", "x = 125 ")


@pytest.mark.parametrize(
    "edit",
    [
        lambda site: site["anchors"].pop(0),
        lambda site: site["anchors"].pop(1),
        lambda site: site["anchors"].clear(),
        lambda site: site["anchors"].reverse(),
        lambda site: site["anchors"].append({"id": '"]\n[[devices]]', "x": 1, "y": 2}),
        lambda site: site["zones"].append({"id": "new", "outline": TRIANGLE}),
        lambda site: site["floors"][0]["walls"].pop(),
        lambda site: site["floors"][0]["walls"].insert(0, TRIANGLE),
        lambda site: site["floors"][0]["outline"].append([-1, 5]),
        lambda site: site["floors"][0].update(image={"file": "a.png", "bounds": [0, 0, 20, 12]}),
        lambda site: site.update(name="Shop", north=30, device_height=1.1),
    ],
)
def test_an_edit_keeps_comments_units_and_devices(path, edit):
    text = save(path, edit)
    assert DEVICES in text
    for kept in ['units = "cm"  # not metres', "[2_000, 1200.0]", "8e2]],  # the store room"]:
        assert kept in text


@pytest.mark.parametrize(
    "start",
    ["", "# Nothing yet", 'anchors = [{id = "a", x = 0, y = 0}]', "[[anchors]]\nid=1\nx=0\ny=0"],
)
def test_a_site_grows_from_any_spelling(path, start):
    def edit(site):
        site["floors"].append({"id": "0", "outline": TRIANGLE})
        site["anchors"].append({"id": "007", "x": 1, "y": 2})
        for anchor in site["anchors"]:
            anchor["floor"] = "0"

    path.write_text(start)
    save(path, edit)


def test_every_save_keeps_its_own_private_backup(path):
    path.chmod(0o600)
    second = save(path, lambda site: site.update(name="One"))
    save(path, lambda site: site.update(name="Two"))
    backups = sorted(path.parent.glob("*.bak"))
    assert [backup.read_text() for backup in backups] == [SHOP, second]
    assert {backup.stat().st_mode & 0o777 for backup in backups} == {0o600}


def test_a_table_of_anchors_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="not a TOML file"):
        save_site(tmp_path / "anchors.csv", Site())
