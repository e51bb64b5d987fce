# The set-up of Björnson, Özdogan and Larsson, "Intelligent Reflecting Surface vs. Decode-and-Forward: How Large
# Surfaces Are Needed to Beat Relaying?", with the user level with the surface. This power gives 4 bit/s/Hz.
description: A surface of 150 elements, 80 m from a station and 10 m from its user

time: {slot_s: 0.001, duration_s: 0.001}
spectrum: {carrier_hz: 3e9, bandwidth_hz: 10e6, subchannels: 1}
stations:
  source: {position_m: [0, 0, 0], gain_dbi: 5, max_power_dbm: -2.67}
surfaces:
  irs:
    position_m: [80, 0, 0]
    normal: [0, 1, 0]
    elements: 150
    element: {pattern: isotropic, gain_dbi: 5}
users:
  destination: {station: source, positions_m: [[80, 10, 0]], noise_dbm: -94}
channels:
  ground_ground:
    path_loss: {reference_loss_db: 37.542, exponent: 2.2}           # 28 + 20 log f + 22 log d, with f in GHz
  overrides:
    direct:
      between: [source, destination]
      path_loss: {reference_loss_db: 35.105, exponent: 3.67}        # 22.7 + 26 log f + 36.7 log d
control: {controller: greedy}
