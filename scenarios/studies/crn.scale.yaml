# Table 2 of the CRN paper says that only the graph network scales. Here are 8, 16 and 32 links, with 5 blocks for each 8.
scenario: crn-crowded
set: {time.duration_s: 10}
vary:
  - {users.pu.count: [4], users.su1.count: [2], users.su2.count: [2], spectrum.subchannels: [5], spectrum.bandwidth_hz: [0.9e+6]}
  - {users.pu.count: [8], users.su1.count: [4], users.su2.count: [4], spectrum.subchannels: [10], spectrum.bandwidth_hz: [1.8e+6]}
  - {users.pu.count: [16], users.su1.count: [8], users.su2.count: [8], spectrum.subchannels: [20], spectrum.bandwidth_hz: [3.6e+6]}
episodes: 100
batch: 100
record: none

controllers:
  greedy: greedy
  random: random
  gcn-pg: &learner {train: gcn-pg, steps: 300, seeds: [0, 1, 2], policy: each, eval_every: 100}
  gcn-pg without edges: {<<: *learner, train: "gcn-pg,edges=false"}
  mlp-pg: {<<: *learner, train: mlp-pg}
  cnn-pg: {<<: *learner, train: cnn-pg}

quick: {episodes: 5, steps: 2}
