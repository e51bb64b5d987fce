# Every value is assumed. The scene is Sionna RT's simple_street_canyon, and the paths were made with:
#   netsim raytrace canyon --scene simple_street_canyon --depth 5 --no-refraction -o canyon.h5
description: A surface on a wall serves users whom a building hides from the mast, in a ray-traced street

time: {slot_s: 0.005, duration_s: 2}
spectrum: {carrier_hz: 3.5e9, bandwidth_hz: 10e6, subchannels: 8}

# Positions and the carrier must stay as they were traced. Arrays, powers and the number of users are free.
stations:
  pbs: {role: primary, position_m: [-23, -42, 10], antennas: 2, max_power_dbm: 10, policy: matched}
  sbs: {position_m: [-45, -5, 10], antennas: 4, normal: [1, 0, 0], max_power_dbm: 24}

surfaces:
  wall: {position_m: [32.3, 12, 6], normal: [-1, 0, 0], elements: [16, 16]}

users:
  hidden:
    station: sbs
    count: 4
    area_m: {x: [18, 28], y: [20, 36]}
    mobility: {model: random-walk}
    noise_figure_db: 7
  pu:
    station: pbs
    count: 2
    area_m: {x: [-28, -18], y: [-32, -18]}
    mobility: {model: random-walk}
    noise_figure_db: 7
    protection: {max_interference_dbm: -90}

channels:
  file: {path: paths/canyon.h5}

control:
  controller: greedy,fair=true
