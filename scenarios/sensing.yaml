# After "Sensing-Throughput Tradeoff for Cognitive Radio Networks", on four channels at once. The frame, the
# width of a channel, the SNR and the detection target are those of its example; the rest is assumed.
description: A secondary cell senses four TV channels, whose signal is 20 dB under the noise, and uses the idle ones

time: {slot_s: 0.1, duration_s: 20, sensing_s: 0.014}
spectrum: {carrier_hz: 600e6, bandwidth_hz: 24e6, subchannels: 4}

stations:
  pbs: {role: primary, position_m: [-999.6, 0, 30], max_power_dbm: 46.0206, policy: matched}   # 40 dBm a channel
  sbs: {role: secondary, position_m: [100, 0, 10], max_power_dbm: 20}

users:
  pu:                                       # one on each channel, and on for a fifth of the time
    station: pbs
    count: 4
    area_m: {x: [-100, 100], y: [150, 250]}
    noise_dbm: -100
    protection: {max_interference_dbm: -100}
    activity: {model: markov, stay_on: 0.8, stay_off: 0.95}
    reports: false
  su:                                       # 1 km from the primary station
    station: sbs
    count: 1
    area_m: {x: [0, 0], y: [-10, 10]}
    noise_dbm: -100
    sensing: {detection: 0.9, snr_db: -20}

channels:
  ground_ground:
    path_loss: {model: log-distance, reference_m: 1000, reference_loss_db: 120, exponent: 4}
    fading: none
  overrides:
    hidden: {between: [pbs, su], extra_loss_db: 40}   # add `fading: redrawn` for Rayleigh fading

link: {max_sinr_db: 20}                     # so that every channel in use carries the same rate
control: {controller: overlay}
