# What the paper's model cannot show: rate and violations when channel reports are late.
scenario: irs-uav-stale
vary:
  csi.delay_s: [0, 0.001, 0.002, 0.005, 0.01, 0.02]
episodes: 10
batch: 10
record: none                                # its traces would be large

controllers:
  margin for age: greedy
  trusts reports: greedy,margin=false

figures:
  irs-delay.svg:
    draw: lines
    title: Late channel reports
    x: csi.delay_s
    x_label: Report delay (s)

quick:
  episodes: 1
  vary: {csi.delay_s: [0, 0.001, 0.02]}
