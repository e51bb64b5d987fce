extends: irs-uav-stale
description: Jakes fading, with jitter and loss
time: {duration_s: 0.005}
spectrum: {subchannels: 4}
surfaces: {irs: {elements: [2, 2]}}
csi: {jitter_s: 0.0015, loss: 0.2}
commands: {delay_s: 0.00005, jitter_s: 0.001, loss: 0.2}
