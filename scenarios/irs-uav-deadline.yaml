extends: irs-uav
description: As irs-uav, but steady packets with a tight deadline compete with bursts that can wait

# The mean load is 140 Mbit/s, of about 165 that full buffers get. One burst alone is too much for a slot.
users:
  su:
    count: 2
    traffic: {model: poisson, rate_bps: 30e6}
    queue: {deadline_s: 1}
  bulk:
    station: sbs
    count: 2
    area_m: {x: [0, 400], y: [100, 300]}
    noise_figure_db: 7
    mobility: {model: random-walk, max_speed_mps: 1.2}
    traffic: {model: on-off, rate_bps: 160e6, mean_on_s: 1.5, mean_off_s: 4.5}
    queue: {deadline_s: 6}
