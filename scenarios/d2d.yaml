# Every value is assumed.
description: Ten walking device-to-device pairs underlay the downlink of a primary cell

time: {slot_s: 0.005, duration_s: 1}
spectrum: {carrier_hz: 2e9, bandwidth_hz: 1.44e6, subchannels: 8}

stations:
  cell:
    role: primary
    layout: {hex: 1, spacing_m: 866, height_m: 25}   # one hexagon, 500 m to its corners
    max_power_dbm: 43
    policy: matched
  tx:
    count: 10
    cells: cell
    min_distance_m: 35
    mobility: {model: random-waypoint, min_speed_mps: 0.5, max_speed_mps: 1.5}
    max_power_dbm: 20

users:
  rx:
    station: tx
    association: paired
    ring: {radius_m: [10, 50]}                        # round each transmitter, and it goes along
    noise_figure_db: 9
  pu:
    station: cell
    count: 8
    min_distance_m: 35
    mobility: {model: random-waypoint, min_speed_mps: 0.5, max_speed_mps: 1.5}
    noise_figure_db: 9
    protection: {max_interference_dbm: -105}

channels:
  ground_ground:                                      # between devices: 148 + 40 log10(km)
    path_loss: {model: log-distance, exponent: 4, reference_loss_db: 28}
    min_distance_m: 3
    shadowing_db: 7
    decorrelation_m: 10
    fading: jakes
    taps: {count: 4, spacing_s: 200e-9}
  overrides:                                          # from the mast: 128.1 + 37.6 log10(km)
    mast to pu: {between: [cell, pu], path_loss: &macro {exponent: 3.76, reference_loss_db: 15.3}, decorrelation_m: 50}
    mast to rx: {between: [cell, rx], path_loss: *macro, decorrelation_m: 50}
