import pytest

from radiofix.io.sniffer_names import anchor_named_by


def named(*paths, ids=None):
    return [anchor_named_by(path, ids, paths) for path in paths]


@pytest.mark.parametrize("ids", [None, ["door", "till"], ["elsewhere"]])
@pytest.mark.parametrize(
    "path",
    [
        "door.pcap",
        "logs/door.csv.gz",
        "door_2024-03-31.pcap",
        "2024-03-31T10-00-00_door.pcap",
        "door-20240331-1200.pcap",
        "door 31.03.2024.csv",
        "door (2024-03-31).csv",
        "door_00001_20240331120000.pcapng",
        "door_1711843200.pcap",
        "door_Monday.csv",
        "door/monday.csv",
        "door/tue.csv",
        "door/2024-03-31.pcap",
        "door/2024-03/31mar2024.pcap",
        "2024-03-31/door.pcap",
    ],
)
def test_a_date_is_no_part_of_a_sniffers_name(path, ids):
    assert anchor_named_by(path, ids) == "door"


@pytest.mark.parametrize("name", ["sun_room", "000000000101", "20-10-03-11-22-33", "node_2024"])
def test_what_only_looks_like_a_date_stays(name):
    assert named(f"logs/{name}.pcap", f"logs/{name}_2024-03-31.pcap") == [name, name]


def test_a_number_before_a_date_stays():
    paths = ("pi_1_2024-03-01.pcap", "pi_1_2_2024_03_01.pcap", "pi-1-2-2024-03-01.pcap")
    assert named(*paths) == ["pi_1", "pi_1_2", "pi-1-2"]


@pytest.mark.parametrize("ids", [None, ["door", "till"], ["elsewhere"]])
@pytest.mark.parametrize("rest", ["capture.pcap", "lab_2024-03-16_raw.pcap", "logs/capture.pcap"])
def test_files_of_one_name_are_named_by_their_folders(rest, ids):
    assert named(f"all/door/{rest}", f"all/till/{rest}", ids=ids) == ["door", "till"]


def test_folders_of_several_sniffers_stay_apart_unless_the_site_joins_them():
    paths = ("a/door.pcap", "a/till.pcap", "b/door.pcap", "b/till.pcap")
    assert named(*paths) == ["a/door", "a/till", "b/door", "b/till"]
    assert named(*paths, ids=["door", "till"]) == ["door", "till"] * 2


def test_a_folder_of_several_sniffers_is_not_itself_one():
    ids = ["office", "door"]
    assert named("office/door.pcap", "office/new.pcap", ids=ids) == ["door", "new"]
    assert named("office/part1.pcap", "office/part2.pcap", ids=ids) == ["office", "office"]


def test_a_date_is_not_taken_for_a_numbered_anchor():
    assert anchor_named_by("3/1.2.2024.csv", ["1", "2", "3"]) == "3"
