# Every value that differs from crn is assumed: cells of the same size, in a 4 x 4 grid under one primary cell.
description: 16 secondary cells of 4 users under 16 primary users, on 20 blocks, with shadowing and fading

time: {slot_s: 1, duration_s: 100}
spectrum: {carrier_hz: 2e9, bandwidth_hz: 3.6e6, subchannels: 20}

stations:
  pbs: {role: primary, position_m: [1000, 1000, 1.5], gain_dbi: 18, power_levels_dbm: [3, 13, 23]}
  sbs1: &cell {position_m: [250, 250, 1.5], role: secondary, gain_dbi: 18, power_levels_dbm: [3, 13, 23]}
  sbs2: {<<: *cell, position_m: [750, 250, 1.5]}
  sbs3: {<<: *cell, position_m: [1250, 250, 1.5]}
  sbs4: {<<: *cell, position_m: [1750, 250, 1.5]}
  sbs5: {<<: *cell, position_m: [250, 750, 1.5]}
  sbs6: {<<: *cell, position_m: [750, 750, 1.5]}
  sbs7: {<<: *cell, position_m: [1250, 750, 1.5]}
  sbs8: {<<: *cell, position_m: [1750, 750, 1.5]}
  sbs9: {<<: *cell, position_m: [250, 1250, 1.5]}
  sbs10: {<<: *cell, position_m: [750, 1250, 1.5]}
  sbs11: {<<: *cell, position_m: [1250, 1250, 1.5]}
  sbs12: {<<: *cell, position_m: [1750, 1250, 1.5]}
  sbs13: {<<: *cell, position_m: [250, 1750, 1.5]}
  sbs14: {<<: *cell, position_m: [750, 1750, 1.5]}
  sbs15: {<<: *cell, position_m: [1250, 1750, 1.5]}
  sbs16: {<<: *cell, position_m: [1750, 1750, 1.5]}

users:
  su1: &users
    station: sbs1
    count: 4
    area_m: {x: [0, 500], y: [0, 500]}
    gain_dbi: 3
    noise_dbm: -122
    max_subchannels: 1
    mobility: {model: random-walk, max_speed_mps: 1.1944}
  su2: {<<: *users, station: sbs2, area_m: {x: [500, 1000], y: [0, 500]}}
  su3: {<<: *users, station: sbs3, area_m: {x: [1000, 1500], y: [0, 500]}}
  su4: {<<: *users, station: sbs4, area_m: {x: [1500, 2000], y: [0, 500]}}
  su5: {<<: *users, station: sbs5, area_m: {x: [0, 500], y: [500, 1000]}}
  su6: {<<: *users, station: sbs6, area_m: {x: [500, 1000], y: [500, 1000]}}
  su7: {<<: *users, station: sbs7, area_m: {x: [1000, 1500], y: [500, 1000]}}
  su8: {<<: *users, station: sbs8, area_m: {x: [1500, 2000], y: [500, 1000]}}
  su9: {<<: *users, station: sbs9, area_m: {x: [0, 500], y: [1000, 1500]}}
  su10: {<<: *users, station: sbs10, area_m: {x: [500, 1000], y: [1000, 1500]}}
  su11: {<<: *users, station: sbs11, area_m: {x: [1000, 1500], y: [1000, 1500]}}
  su12: {<<: *users, station: sbs12, area_m: {x: [1500, 2000], y: [1000, 1500]}}
  su13: {<<: *users, station: sbs13, area_m: {x: [0, 500], y: [1500, 2000]}}
  su14: {<<: *users, station: sbs14, area_m: {x: [500, 1000], y: [1500, 2000]}}
  su15: {<<: *users, station: sbs15, area_m: {x: [1000, 1500], y: [1500, 2000]}}
  su16: {<<: *users, station: sbs16, area_m: {x: [1500, 2000], y: [1500, 2000]}}
  pu: {<<: *users, station: pbs, count: 16, area_m: {x: [500, 1500], y: [500, 1500]}, protection: {min_sinr_db: 6}}

channels:
  ground_ground:
    path_loss: {model: log-distance, reference_m: 1000, reference_loss_db: 137.3, exponent: 3.52}
    min_distance_m: 10
    shadowing_db: 6
    fading: redrawn
    taps: {profile: tdl-c, spread_s: 300e-9}

control: {controller: greedy}
