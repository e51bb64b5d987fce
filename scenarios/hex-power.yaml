# Nasir and Guo, "Deep Actor-Critic Learning for Distributed Power Control in Wireless Mobile Networks" (2020).
# These are assumed: the bandwidth, which only scales rates; equal heights; straight legs of walk; the episode's length.
description: 40 links in 20 hexagonal cells share one band, each with its own 38 dBm

time: {slot_s: 0.02, duration_s: 1}
spectrum: {carrier_hz: 2e9, bandwidth_hz: 1e6, subchannels: 1}
stations:
  cell: {layout: {hex: 20, spacing_m: 800, height_m: 1.5}, layers: all, max_link_power_dbm: 38}
users:
  ue:
    station: cell
    count: 40
    min_distance_m: 35
    mobility: {model: random-walk, max_speed_mps: 2.5}
    noise_dbm: -114
channels:
  ground_ground:
    path_loss: {model: log-distance, exponent: 3.76, reference_loss_db: 15.3}   # 128.1 dB at 1 km
    shadowing_db: 10
    decorrelation_m: 10
    fading: jakes
link: {max_sinr_db: 30}
control: {controller: fp}
