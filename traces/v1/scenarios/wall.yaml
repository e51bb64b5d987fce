description: A wall surface far from the station
time: {slot_s: 1, duration_s: 3}
spectrum: {carrier_hz: 2.4e9, bandwidth_hz: 10e6, subchannels: 4}
stations:
  ap: {position_m: [0, 0, 1.5], antennas: 2, max_power_dbm: 20, normal: [1, 0, 0]}
surfaces:
  irs: {position_m: [51, 20, 1.5], elements: 12, normal: [-1, -1, 0], phase_bits: 3, switching_s: 0.001}
users:
  u: {station: ap, positions_m: [[50, 2], [40, 10]], noise_dbm: -80, noise_figure_db: 7}
channels:
  ground_ground: {path_loss: {model: log-distance, exponent: 3.5, reference_loss_db: 30}, taps: {count: 2}}
  overrides:
    g: {between: [ap, irs], path_loss: {model: log-distance, exponent: 2, reference_loss_db: 30}, shadowing_db: 4}
    r: {between: [irs, u], path_loss: {model: log-distance, exponent: 2.2, reference_loss_db: 30}}
