extends: double.yaml
description: A surface that flies into the near field of a mast
precision: single
stations: {sbs: {position_m: [15, 0, 98]}}
surfaces: {irs: {elements: [6, 6]}}
