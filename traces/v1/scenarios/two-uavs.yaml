extends: two-uavs
time: {duration_s: 3}
spectrum: {subchannels: 4}
uavs: {uav: {destination_m: [50, 0, 100]}, uav2: {destination_m: null}}
surfaces: {irs: {elements: [2, 2]}, irs2: {elements: [1, 3]}}
