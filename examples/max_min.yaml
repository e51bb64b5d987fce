# The one-UAV problem of Wu, Zeng and Zhang, "Joint Trajectory and Communication Design for Multi-UAV Enabled Wireless
# Networks" (2018). Their UAV starts anywhere and has no limit on acceleration; this one starts and ends at the centre.
description: One UAV shares its time among six users in 2 x 2 km; try mpc,objective=min-rate

time: {slot_s: 1, duration_s: 800}
spectrum: {carrier_hz: 2e9, bandwidth_hz: 1e6, subchannels: 1, noise_dbm_per_hz: -170}   # -110 dBm in all
uavs:
  uav:
    start_m: [1000, 1000, 100]
    destination_m: [1000, 1000, 100]
    max_speed_mps: 50
    max_acceleration_mps2: 50
    airframe: {model: rotary-wing}
stations:
  station: {mount: uav, max_power_dbm: 20}
users:
  users: {station: station, count: 6, area_m: {x: [0, 2000], y: [0, 2000]}, height_m: 0, noise_figure_db: 0}
channels:
  air_ground:
    path_loss: {exponent: 2, reference_loss_db: 60}
