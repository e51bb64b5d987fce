# Table 2 and Figs. 7 and 13 of
# "A Graph Convolutional Network-Based Deep Reinforcement Learning Approach for Resource Allocation in a
# Cognitive Radio Network".
scenario: crn
set: {time.duration_s: 20}                  # users walk little in an episode, so more drops tell more than more slots
episodes: 100
batch: 100

controllers:
  gcn-pg: {train: gcn-pg, steps: 100, seeds: [0, 1, 2], eval_every: 4}
  mlp-pg: {train: mlp-pg, steps: 100, seeds: [0, 1, 2], eval_every: 4}
  cnn-pg: {train: cnn-pg, steps: 100, seeds: [0, 1, 2], eval_every: 4}
  random strategy: gcn-pg                   # the paper's name for an untrained network
  random: random                            # this and the rest are not in the paper
  greedy: greedy
  optimum: optimum

figures:
  crn-fig7.svg:
    draw: curves
    title: Fig. 7, the four methods
    controllers: [gcn-pg, mlp-pg, cnn-pg, random strategy, optimum]
  crn-table2.svg: {draw: bars, title: "Table 2, after training"}
  crn-fig13.svg: {draw: rates, title: "Fig. 13, secondary and whole network", controllers: gcn-pg}

quick: {episodes: 5, steps: 30}
