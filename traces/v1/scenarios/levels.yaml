extends: crn-crowded
description: Power levels, with shadowing
time: {duration_s: 4}
channels: {ground_ground: {shadowing_db: 6}}
