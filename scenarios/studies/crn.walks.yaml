# Fig. 11 of the CRN paper: the users' walks over 1,000 slots.
scenario: crn
set: {time.duration_s: 1000}
episodes: 1
controllers: [random]

figures:
  crn-fig11.png: {draw: map, title: "Fig. 11, walks over 1,000 s"}
  crn-fig11-walks.png: {draw: walks, title: The same walks from a common origin}

quick: {episodes: 1}
