# The CRN paper's methods again, with 5 blocks for 8 users, so that keeping everyone apart is not an answer.
scenario: crn-crowded
set: {time.duration_s: 20}                  # users walk little in an episode, so more drops tell more than more slots
episodes: 100
batch: 100

controllers:
  gcn-pg: {train: gcn-pg, steps: 400, seeds: [0, 1, 2], eval_every: 25}
  mlp-pg: {train: mlp-pg, steps: 400, seeds: [0, 1, 2], eval_every: 25}
  cnn-pg: {train: cnn-pg, steps: 400, seeds: [0, 1, 2], eval_every: 25}
  random strategy: gcn-pg                   # the paper's name for an untrained network
  random: random                            # this and the rest are not in the paper
  greedy: greedy
  optimum: optimum

figures:
  crn-crowded.svg: {draw: bars, title: "5 blocks, after training"}

quick: {episodes: 5, steps: 20}
