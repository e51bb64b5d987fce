# Every value is assumed. This is the work on which speed is compared with Sionna.
description: One station serves 4 users on 4 layers over TDL-A, at 20 dB SNR a subcarrier

time: {slot_s: 1e-3, duration_s: 0.1}
spectrum: {carrier_hz: 2.5e9, bandwidth_hz: 10e6, subchannels: 64}
stations:
  bs: {position_m: [0, 0, 25], antennas: 4, layers: 4, max_power_dbm: 48.0618}   # 1 W a subcarrier
users:
  ue: {station: bs, count: 4, area_m: {x: [-100, 100], y: [50, 200]}, noise_dbm: 10}
channels:
  ground_ground:
    path_loss: {model: log-distance, exponent: 0, reference_loss_db: 0}           # unit mean gain
    fading: redrawn
    taps: {profile: tdl-a, spread_s: 300e-9}
control: {controller: rzf}
