description: UMa for users at 50 m
time: {slot_s: 1, duration_s: 2}
spectrum: {carrier_hz: 2e9, bandwidth_hz: 1e6, subchannels: 2}
stations:
  mast: {position_m: [0, 0, 25], max_power_dbm: 30}
users:
  drones: {station: mast, positions_m: [[500, 0, 50], [0, 300, 50]]}
channels:
  ground_ground: {path_loss: {model: uma}}
