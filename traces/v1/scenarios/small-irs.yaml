extends: irs-uav
time: {duration_s: 6}
spectrum: {subchannels: 4}
uavs: {uav: {destination_m: [80, 20, 100]}}
surfaces: {irs: {elements: [2, 2]}}
