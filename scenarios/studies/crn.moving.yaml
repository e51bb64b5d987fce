# Fig. 12 of the CRN paper: the layers' widths, with users who walk, in a new drop every episode.
scenario: crn
set: {time.duration_s: 20}
episodes: 100
batch: 100

controllers:
  optimum: optimum
  size:
    train: gcn-pg
    options: {widths: [[4, 2], [32, 64], [32, 128], [64, 128]]}
    steps: 100
    seeds: [0, 1, 2]

figures:
  crn-fig12.svg: {draw: curves, title: "Fig. 12, widths, users moving", controllers: size, y: reward, smooth: 5}

quick: {episodes: 5, steps: 20}
