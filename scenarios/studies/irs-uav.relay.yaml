# Figs. 2 and 3 of "DRL-Based Resource Allocation for Energy-Efficient IRS-Assisted UAV Spectrum Sharing Systems",
# with the secondary station on the ground and the UAV as a relay, as in its section V.
scenario: irs-uav-relay
vary:                                       # the paper's text gives neither axis's range
  - stations.sbs.max_power_dbm: [0, 10, 20, 30]
  - time.duration_s: [30, 40, 60, 80]
episodes: 50
batch: 25

controllers:
  d3qn-sac:                                 # one policy for all points; a step draws one of them
    train: d3qn-sac
    steps: 450
    eval_every: 25
  ao: ao
  no-irs: no-irs
  random: random,power=full
  greedy: greedy                            # not in the paper

figures:
  irs-relay-fig2.svg:
    draw: lines
    title: Fig. 2, station on the ground
    x: stations.sbs.max_power_dbm
    x_label: Secondary station's power (dBm)
    where: {time.duration_s: 40}
  irs-relay-fig3.svg:
    draw: lines
    title: Fig. 3, station on the ground
    x: time.duration_s
    x_label: Mission length (s)
    y: energy_efficiency_bit_per_j
    where: {stations.sbs.max_power_dbm: 30}
  irs-relay-training.svg:
    draw: curves
    title: Training, station on the ground
    y: evaluation/energy_efficiency_bit_per_j

quick:
  episodes: 1
  steps: 3
  vary: [{stations.sbs.max_power_dbm: [10, 30]}, {time.duration_s: [30, 40]}]
