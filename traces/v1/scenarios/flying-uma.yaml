extends: irs-uav
description: UMa for a flying station
time: {duration_s: 3}
spectrum: {subchannels: 4}
uavs: {uav: {destination_m: null}}
surfaces: {irs: {elements: [2, 2]}}
channels: {air_ground: {path_loss: {model: uma}}}
