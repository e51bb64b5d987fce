extends: urban
description: A battery that runs flat, a movement file and traffic
time: {slot_s: 1, duration_s: 8}
spectrum: {subchannels: 4}
uavs: {uav: {destination_m: [40, 0, 95], battery_j: 1000}}
surfaces: {irs: {elements: [2, 2]}}
users: {cars: {movement: {path: walkers.csv}}}
