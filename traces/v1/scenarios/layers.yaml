extends: mu-miso
description: Several layers, and a control interval
time: {duration_s: 0.003, control_s: 0.0002}
spectrum: {subchannels: 4}
commands: {delay_s: 0.0001}
csi: {delay_s: 0.00005}
