# Figs. 8, 9 and 10 of the CRN paper: learning on one drop of users who stand still.
scenario: crn
set:
  time.duration_s: 5
  users:
    pu: {mobility: {model: static}, placement_seed: 1}
    su1: {mobility: {model: static}, placement_seed: 2}
    su2: {mobility: {model: static}, placement_seed: 3}
episodes: 1                                 # every episode is the same

controllers:
  optimum: optimum
  as published:                             # Algorithm 1, for the iterations that it reports
    train: gcn-pg,preset=paper
    steps: 20000
    eval_episodes: 1
    eval_every: 500
  faster gcn-pg: &faster                    # the same at another of the paper's learning rates, for each network
    train: gcn-pg,preset=paper,learning_rate=3e-4
    steps: 4000
    seeds: [0, 1, 2]
    eval_episodes: 0
  faster mlp-pg: {<<: *faster, train: "mlp-pg,preset=paper,learning_rate=3e-4"}
  faster cnn-pg: {<<: *faster, train: "cnn-pg,preset=paper,learning_rate=3e-4"}
  rate:
    train: gcn-pg
    options: {learning_rate: [1.0e-5, 7.0e-5, 3.0e-4, 7.0e-4, 3.0e-3, 3.0e-2]}
    steps: 250
    seeds: [0, 1, 2]
    eval_episodes: 1
  size:
    train: gcn-pg
    options: {widths: [[4, 2], [32, 64], [32, 128], [64, 128]]}   # the paper's four
    steps: 100
    seeds: [0, 1, 2]
    eval_episodes: 1

figures:
  crn-fig8.svg: {draw: curves, title: "Fig. 8, users fixed", controllers: as published, y: [reward, loss], smooth: 100}
  crn-fig9.svg: {draw: curves, title: "Fig. 9, learning rates", controllers: rate, y: reward, smooth: 10}
  crn-fig10.svg: {draw: curves, title: "Fig. 10, widths, users fixed", controllers: size, y: reward, smooth: 5}

quick: {episodes: 1, steps: 20}
