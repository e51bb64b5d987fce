extends: crn
description: As crn, but a secondary user may hold several blocks

users:                                      # paper, eq. 7
  su1: {max_subchannels: null}
  su2: {max_subchannels: null}
