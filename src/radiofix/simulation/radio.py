"""The parameters of the simulated radio."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Radio:
    """A spread is a standard deviation. The defaults are the store's WiFi."""

    one_metre_dbm: float = -21.0
    exponent: float = 3.6  # steep, for the clutter that no plan shows
    obstacle_db: float = 1.0
    wall_db: float = 5.0
    outer_wall_db: float = 8.0
    slab_db: float = 13.0
    shadow_spread_db: float = 4.0
    shadow_length_m: float = 5.0
    # Steady over scattered power: 0 is Rayleigh fading and infinity is none. The echoes around a
    # still device barely change, so most of their effect is part of the shadowing.
    still_rice_factor: float = 30.0
    moving_rice_factor: float = 3.0
    body_db: float = 3.0  # toward anchors straight behind whoever carries the device
    grip_db: float = 21.0  # toward every anchor, at the worst of hand, pocket and bag
    gain_spread_db: float = 6.0
    power_spread_db: float = 4.0
    sensitivity_dbm: float = -82.0  # where half of the packets are decoded
    sensitivity_spread_db: float = 1.5
    packet_loss: float = 0.04


STORE_WIFI = Radio()
HOME_BLUETOOTH = Radio(
    one_metre_dbm=-56.0,
    exponent=2.0,
    wall_db=4.0,
    shadow_length_m=1.5,
    still_rice_factor=4.0,  # Bluetooth hops between channels, each with its own fade.
    moving_rice_factor=1.0,
    body_db=7.0,
    grip_db=5.0,
    gain_spread_db=3.0,
    sensitivity_dbm=-95.0,
    packet_loss=0.2,
)
