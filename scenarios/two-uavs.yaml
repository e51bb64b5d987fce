# Every value that differs from irs-uav is assumed.
extends: irs-uav
description: Two UAVs with surfaces and two ground cells with power levels share one primary network's band

spectrum: {bandwidth_hz: 2.5e6, subchannels: 16}
uavs:
  uav2:
    start_m: [400, -800, 120]
    start_velocity_mps: [-15, 0, 0]
    destination_m: [0, -800, 120]
    min_speed_mps: 3
stations:
  sbs2: {mount: uav2, antennas: 2, max_power_dbm: 27}
  west: {position_m: [-400, -400, 15], power_levels_dbm: [3, 13, 23]}
  east: {position_m: [800, -400, 15], power_levels_dbm: [3, 13, 23]}
surfaces:
  irs2: {mount: uav2, elements: [4, 8]}
users:
  su2: &walkers
    station: sbs2
    count: 3
    area_m: {x: [0, 400], y: [-1100, -900]}
    noise_figure_db: 7
    mobility: {model: random-walk, max_speed_mps: 1.2}
  su-west: {<<: *walkers, station: west, count: 2, max_subchannels: 2, area_m: {x: [-480, -320], y: [-480, -320]}}
  su-east: {<<: *walkers, station: east, count: 2, max_subchannels: 2, area_m: {x: [720, 880], y: [-480, -320]}}
