# After Zhang et al., "Active RIS vs. Passive RIS: Which Will Prevail in 6G?". For a passive surface with the same
# total power, add --set surfaces.irs.mode=passive --set stations.bs.max_power_dbm=33.01.
description: 256 amplifying elements between Rayleigh hops of -70 dB, with no direct path

time: {slot_s: 0.001, duration_s: 0.1}
spectrum: {carrier_hz: 5e9, bandwidth_hz: 1e6, subchannels: 1}
stations:
  bs: {position_m: [-50, 50, 10], max_power_dbm: 30}
surfaces:
  irs:
    position_m: [0, 0, 10]
    normal: [0, 1, 0]
    elements: 256
    element: {pattern: isotropic}
    mode: {model: active, max_power_dbm: 30, noise_dbm: -100}
users:
  ue: {station: bs, positions_m: [[50, 50]], noise_dbm: -100}
channels:
  ground_ground: {path_loss: {reference_loss_db: 70, exponent: 0}, fading: redrawn}
  overrides:
    hop: {between: [bs, irs], fading: redrawn}
    blocked: {between: [bs, ue], extra_loss_db: 200}
control: {controller: greedy}
