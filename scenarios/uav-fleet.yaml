# Every value is assumed.
description: Three rotary-wing UAVs follow 18 moving users and hand them over, beside a primary station

time: {slot_s: 1, duration_s: 120}
spectrum: {carrier_hz: 2.5e9, bandwidth_hz: 5e6, subchannels: 16}

uavs:
  uav1: &drone
    start_m: [150, 150, 100]
    airframe: {model: rotary-wing}
  uav2: {<<: *drone, start_m: [850, 150, 100]}
  uav3: {<<: *drone, start_m: [500, 850, 100]}
airspace: {min_separation_m: 50}

stations:
  pbs: {role: primary, position_m: [500, -700, 25], antennas: 4, max_power_dbm: 40, policy: matched}
  sbs1: &flying {mount: uav1, antennas: 4, max_power_dbm: 27}
  sbs2: {<<: *flying, mount: uav2}
  sbs3: {<<: *flying, mount: uav3}

users:
  su:
    station: [sbs1, sbs2, sbs3]
    association: strongest
    handover: {hysteresis_db: 2, time_to_trigger_s: 2, interruption_s: 1}
    count: 18
    area_m: {x: [0, 1000], y: [0, 1000]}
    noise_figure_db: 7
    mobility: {model: random-waypoint, min_speed_mps: 5, max_speed_mps: 15}
  pu:
    station: pbs
    count: 2
    area_m: {x: [300, 700], y: [-600, -400]}
    noise_figure_db: 7
    mobility: {model: random-walk, max_speed_mps: 1.2}
    protection: {max_interference_dbm: -90}

channels:
  air_ground:
    path_loss: {model: log-distance, exponent: 2.2}
    rician_k_db: 10
    taps: {count: 4}
  ground_ground:
    path_loss: {model: log-distance, exponent: 3.5}
    taps: {count: 4}

control: {controller: "greedy,fair=true"}
