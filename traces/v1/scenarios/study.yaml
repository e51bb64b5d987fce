scenario: levels.yaml
vary: {users.pu.noise_dbm: [-122, -115]}
controllers: [greedy, random]
episodes: 2
