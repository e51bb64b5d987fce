# The worlds in which gnn.pt was trained; docs/gnn.md gives the command, which varies the users, blocks and fading.
extends: crn
description: As crn, with six more cells that start empty, and a new drop in every slot

time: {duration_s: 1}
spectrum: {bandwidth_hz: 2e6}

stations:
  sbs3: &cell {position_m: [1250, 250, 1.5], gain_dbi: 18, power_levels_dbm: [3, 13, 23]}
  sbs4: {<<: *cell, position_m: [1250, 750, 1.5]}
  sbs5: {<<: *cell, position_m: [250, 250, 1.5]}
  sbs6: {<<: *cell, position_m: [250, 750, 1.5]}
  sbs7: {<<: *cell, position_m: [-250, 250, 1.5]}
  sbs8: {<<: *cell, position_m: [-250, 750, 1.5]}

users:
  su3: &users
    station: sbs3
    count: 0
    area_m: {x: [1000, 1500], y: [0, 500]}
    gain_dbi: 3
    noise_dbm: -122
    max_subchannels: 1
  su4: {<<: *users, station: sbs4, area_m: {x: [1000, 1500], y: [500, 1000]}}
  su5: {<<: *users, station: sbs5, area_m: {x: [0, 500], y: [0, 500]}}
  su6: {<<: *users, station: sbs6, area_m: {x: [0, 500], y: [500, 1000]}}
  su7: {<<: *users, station: sbs7, area_m: {x: [-500, 0], y: [0, 500]}}
  su8: {<<: *users, station: sbs8, area_m: {x: [-500, 0], y: [500, 1000]}}
