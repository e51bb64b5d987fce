# The setting of "Optimality of Myopic Sensing in Multi-Channel Opportunistic Access"; all values are assumed.
# Sensing is all but free of error, and a slot on an idle channel carries 1 Mbit/s, so the sum rate in Mbit/s is the
# share of slots that find one.
description: One secondary user senses one of three Markov channels in each slot, and is served on it if it is idle

time: {slot_s: 0.01, duration_s: 5, sensing_s: 0.002}
spectrum: {carrier_hz: 2e9, bandwidth_hz: 3.75e6, subchannels: 3}   # 1.25 MHz each

stations:
  pbs: {role: primary, position_m: [0, 300, 25], max_power_dbm: 30, policy: matched}
  sbs: {role: secondary, position_m: [100, 0, 10], max_power_dbm: 20}

users:
  pu:                                       # one on each channel
    station: pbs
    count: 3
    area_m: {x: [-100, 100], y: [100, 200]}
    protection: {max_interference_dbm: -110}
    activity: {model: markov, stay_on: 0.8, stay_off: 0.8}
    reports: false
  su:
    station: sbs
    count: 1
    area_m: {x: [-50, 50], y: [-50, 50]}
    sensing: {false_alarm: 1e-9, subchannels: 1}

channels:
  ground_ground:
    path_loss: {model: log-distance, exponent: 3}
    fading: none

link: {max_sinr_db: 0}                      # 1 bit/s/Hz
control: {controller: myopic}
