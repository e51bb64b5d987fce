# Every value is assumed. examples/make_vehicles.py makes the movement file.
description: A rotary-wing UAV with a 2-bit surface serves moving cars with packet traffic, in an urban channel

time: {slot_s: 0.2, duration_s: 60}
spectrum: {carrier_hz: 2.5e9, bandwidth_hz: 5e6, subchannels: 32}

uavs:
  uav:
    start_m: [0, 0, 100]
    destination_m: [400, 0, 80]
    altitude_m: [60, 140]
    max_speed_mps: 20
    airframe: {model: rotary-wing}
    battery_j: 15000

stations:
  pbs: {role: primary, position_m: [200, -400, 25], antennas: [2, 2], max_power_dbm: 40, policy: matched}
  sbs:
    mount: uav
    antennas: [2, 2]
    normal: [0, 0, -1]
    max_power_dbm: 27
    amplifier_efficiency: 0.35
    circuit_power_w: 5

surfaces:
  irs: {mount: uav, elements: [8, 8], phase_bits: 2, amplitude: {minimum: 0.2}, element_power_w: 0.005}

users:
  cars:
    station: sbs
    movement: {path: movement/vehicles.csv}
    noise_figure_db: 7
    traffic: {model: poisson, rate_bps: 2e6}
    queue: {packet_bits: 12000, capacity_packets: 500, deadline_s: 1}
  pu:
    station: pbs
    count: 4
    area_m: {x: [0, 400], y: [-300, -100]}
    noise_figure_db: 7
    mobility: {model: gauss-markov}
    activity: {mean_on_s: 10, mean_off_s: 5}
    protection: {max_interference_dbm: -100}

channels:
  air_ground:
    path_loss: {model: al-hourani, environment: urban, state: random}
    shadowing_db: 3
    fading: redrawn
    rician_k_db: 10
    taps: {profile: tdl-a, spread_s: 100e-9}
  ground_ground:
    path_loss: {model: uma}
    fading: redrawn
    rician_k_db: 9
    taps: {profile: tdl-a, spread_s: 100e-9}

control:
  controller: greedy,fair=true
