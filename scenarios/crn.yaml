# From "A Graph Convolutional Network-Based Deep Reinforcement Learning Approach for Resource Allocation in a
# Cognitive Radio Network". "paper" marks its values; "assumed" marks what it leaves open.
description: Two secondary cells underlay a primary one; each user gets one of 8 blocks and a power level

time: {slot_s: 1, duration_s: 100}          # assumed
spectrum: {carrier_hz: 2e9, bandwidth_hz: 1.44e6, subchannels: 8}   # paper: 8 blocks of 180 kHz

stations:                                   # gains and levels: paper; at the cells' centres and users' height: assumed
  pbs: {role: primary, position_m: [250, 500, 1.5], gain_dbi: 18, power_levels_dbm: [3, 13, 23]}
  sbs1: {role: secondary, position_m: [750, 250, 1.5], gain_dbi: 18, power_levels_dbm: [3, 13, 23]}
  sbs2: {role: secondary, position_m: [750, 750, 1.5], gain_dbi: 18, power_levels_dbm: [3, 13, 23]}

users:                                      # all paper
  pu:
    station: pbs
    count: 4
    area_m: {x: [0, 500], y: [0, 1000]}
    gain_dbi: 3
    noise_dbm: -122
    max_subchannels: 1
    mobility: {model: random-walk, max_speed_mps: 1.1944}   # 4.3 km/h
    protection: {min_sinr_db: 6}            # its "interference temperature"
  su1:
    station: sbs1
    count: 2
    area_m: {x: [500, 1000], y: [0, 500]}
    gain_dbi: 3
    noise_dbm: -122
    max_subchannels: 1
    mobility: {model: random-walk, max_speed_mps: 1.1944}
  su2:
    station: sbs2
    count: 2
    area_m: {x: [500, 1000], y: [500, 1000]}
    gain_dbi: 3
    noise_dbm: -122
    max_subchannels: 1
    mobility: {model: random-walk, max_speed_mps: 1.1944}

channels:
  ground_ground:
    path_loss: {model: log-distance, reference_m: 1000, reference_loss_db: 137.3, exponent: 3.52}   # paper
    min_distance_m: 10                      # assumed
    fading: none                            # assumed

control: {controller: greedy}
