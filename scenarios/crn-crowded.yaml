extends: crn
description: As crn, with 5 blocks for 8 users, so that some must share

spectrum: {bandwidth_hz: 0.9e6, subchannels: 5}   # assumed
