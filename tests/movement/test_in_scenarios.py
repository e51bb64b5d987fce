"""In a scenario, a file puts nobody under the ground, or in the air by mistake."""

from pathlib import Path

import pytest
from support import SMALL, one_link, play

from netsim.errors import InputError

FILES = Path(__file__).parent / "files"


def users_m(content, overrides=(), **options):
    """[slots, 3] The first user's positions."""
    Path("file").write_text(content)
    settings = {"users.ue.positions_m": None, "users.ue.movement": {"path": "file", **options}, **dict(overrides)}
    return play(one_link(), "greedy", settings)["users/position_m"][0, :, 0]


def flight_m(content, **options):
    Path("file").write_text(content)
    settings = {"uavs.uav.movement": {"path": "file", **options}, "uavs.uav.airframe.model": "rotary-wing"}
    return play("irs-uav", None, SMALL | settings)["uavs/position_m"][0, :, 0]


def elevations(first_m, last_m):
    return f"time,lat,lon,elevation\n0,48.2,16.3,{first_m}\n10,48.2009,16.3012,{last_m}\n"


@pytest.mark.parametrize("content", [(FILES / "sumo_terrain.xml").read_text(), elevations(430, 427)])
def test_users_on_a_terrain_are_on_the_ground(content):
    assert users_m(content)[:, 2].tolist() == [1.5] * 6


def test_users_fly_once_the_ground_is_given():
    assert users_m(elevations(430, 480), origin_m=[0, 0, 420])[2, 2] == pytest.approx(20)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (elevations(430, 380), "50 m.*terrain or a flight"),
        ("time,x,y,z\n0,9,0,520\n9,9,9,523\n", "lowest height is 520 m"),
        ("time,x,y,z\n0,9,0,2\n9,9,9,-7\n", "1 m under the ground at 3 s"),
    ],
)
def test_users_with_doubtful_heights_need_height_m(content, cause):
    with pytest.raises(InputError, match=cause + ".*height_m"):
        users_m(content)
    assert users_m(content, {"users.ue.height_m": 2})[:, 2].tolist() == [2] * 6


def test_an_origin_whose_z_is_0_lifts_no_car():
    with pytest.raises(InputError, match=r"523 m.*terrain"):
        users_m((FILES / "sumo_terrain.xml").read_text(), origin_m=[100, 100, 0])


def test_a_van_enters_when_sumo_says():
    x_m = users_m((FILES / "sumo_clock_seconds.csv").read_text(), {"time.duration_s": 30})[:, 0]
    assert x_m[[19, 20, 25]].tolist() == [0, 0, 50]


def test_a_flight_counts_from_its_take_off_and_may_dip_after_the_mission():
    assert flight_m(elevations(430, 480) + "60,48.2,16.3,429\n")[4, 2] == pytest.approx(20)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,x,y,z\n0,0,0,20\n10,90,0,-30\n", "5 m under the ground at 5 s"),
        (elevations(500, 500), "no take-off"),
        ((FILES / "sumo_terrain.xml").read_text(), "no take-off"),
    ],
)
def test_a_flight_needs_a_height_above_the_ground(content, cause):
    with pytest.raises(InputError, match=cause):
        flight_m(content)
    assert flight_m(content, origin_m=[0, 0, -100])[0, 2] > 100
