# Algorithm 1 of "DRL-Based Resource Allocation for Energy-Efficient IRS-Assisted UAV Spectrum Sharing Systems",
# as printed. Its shipped weights have seen only 30 dBm and 40 s, so it is scored only there.
scenario: irs-uav
episodes: 50
batch: 25

controllers:
  ao: ao
  algorithm 1: d3qn-sac,preset=paper,trained=true
  algorithm 1, guarded: d3qn-sac,preset=paper,trained=true,guard=true
  random: random,power=full

figures:
  irs-printed.svg:
    draw: bars
    title: Algorithm 1 as printed, station on the UAV
    y: [sum_rate_bps, energy_efficiency_bit_per_j]

quick:
  episodes: 2
