# Every value here is assumed: the paper's reports are exact and immediate.
extends: irs-uav
description: As irs-uav, with 1 ms slots, Jakes fading, and reports that are late and inexact

time: {slot_s: 1e-3, duration_s: 0.5}
uavs:
  uav:
    start_m: [200, 150, 100]
    start_velocity_mps: [20, 0, 0]
    destination_m: null
channels:
  air_ground: {fading: jakes}
  ground_ground: {fading: jakes}
csi: {delay_s: 1e-3, error_db: -25}
