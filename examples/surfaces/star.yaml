description: A STAR surface in a window serves one user in the street and one indoors, whom a wall hides from the station

time: {slot_s: 0.001, duration_s: 0.02}
spectrum: {carrier_hz: 3.5e9, bandwidth_hz: 1e6, subchannels: 1}
stations:
  bs: {position_m: [-30, 40, 10], antennas: 4, layers: 2, max_power_dbm: 30}
surfaces:
  window: {position_m: [0, 0, 3], normal: [0, 1, 0], elements: [8, 8], mode: star}
users:
  street: {station: bs, positions_m: [[3, 5]]}
  indoors: {station: bs, positions_m: [[-2, -5]]}
channels:
  ground_ground: {path_loss: {exponent: 2.2}, rician_k_db: 3}
  overrides:
    hop: {between: [bs, window], rician_k_db: 3}
    hidden: {between: [bs, street], extra_loss_db: 50}
    wall: {between: [bs, indoors], extra_loss_db: 50}
control: {controller: wmmse}
