extends: wall.yaml
description: The same surface within its Fraunhofer distance
surfaces:
  irs: {position_m: [1, 0.5, 1.5], elements: [4, 6], normal: [0, -1, 0]}
