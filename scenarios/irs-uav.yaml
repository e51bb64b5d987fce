# From "DRL-Based Resource Allocation for Energy-Efficient IRS-Assisted UAV Spectrum Sharing Systems".
# "paper" marks its values; "assumed" marks what it leaves open.
description: A UAV with a secondary station and a surface shares 64 subcarriers with a primary station

time: {slot_s: 1, duration_s: 40}           # paper
spectrum:
  carrier_hz: 2.5e9                         # paper
  bandwidth_hz: 10e6                        # paper
  subchannels: 64                           # paper
  noise_dbm_per_hz: -174                    # paper

uavs:
  uav:
    start_m: [0, 0, 100]                    # altitude: paper; place: assumed
    start_velocity_mps: [15, 0, 0]          # assumed
    destination_m: [400, 0, 100]            # assumed
    arrival_tolerance_m: 5                  # assumed
    min_speed_mps: 3                        # paper
    max_speed_mps: 20                       # paper
    max_acceleration_mps2: 5                # paper
    airframe: {model: fixed-wing, c1: 9.26e-4, c2: 2250, mass_kg: 10}   # model: paper; values: assumed

stations:
  pbs:
    role: primary
    position_m: [200, -400, 25]             # assumed
    antennas: 4                             # paper
    max_power_dbm: 40                       # assumed
    policy: matched                         # assumed: 16 adjacent subcarriers a user, at equal power
  sbs:
    role: secondary
    mount: uav                              # paper, section II-A
    antennas: 4                             # paper
    max_power_dbm: 30                       # paper

surfaces:
  irs:
    mount: uav                              # paper
    elements: [8, 8]                        # 64: paper; square: assumed
    offset_m: [0, 0, 0.5]                   # assumed: above the antennas, facing down

users:
  su:
    station: sbs
    count: 4                                # assumed, like all of this group
    area_m: {x: [0, 400], y: [100, 300]}
    noise_figure_db: 7
    mobility: {model: random-walk, max_speed_mps: 1.2}
  pu:
    station: pbs
    count: 4                                # assumed, like all of this group but its protection
    area_m: {x: [0, 400], y: [-300, -100]}
    noise_figure_db: 7
    mobility: {model: random-walk, max_speed_mps: 1.2}
    protection: {max_interference_dbm: -90} # paper

channels:                                   # all assumed
  air_ground:
    path_loss: {model: log-distance, exponent: 2.2}
    fading: redrawn
    rician_k_db: 10
    taps: {count: 8, spacing_s: 100e-9, decay_taps: 1.5}
  ground_ground:
    path_loss: {model: log-distance, exponent: 3.5}
    fading: redrawn
    taps: {count: 8, spacing_s: 100e-9, decay_taps: 1.5}

csi: {delay_s: 0, loss: 0}                  # assumed: reports are exact and immediate
control: {controller: greedy}
