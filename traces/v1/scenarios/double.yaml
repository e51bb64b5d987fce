extends: irs-uav-relay
description: A relay, in double precision
precision: double
time: {duration_s: 3}
spectrum: {subchannels: 4}
uavs: {uav: {destination_m: [50, 0, 100]}}
surfaces: {irs: {elements: [2, 2]}}
