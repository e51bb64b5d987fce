extends: irs-uav
description: As irs-uav, but the secondary station is on the ground and the UAV's surface relays

stations:
  sbs:
    mount: null                             # paper, section V
    position_m: [200, 0, 25]                # assumed
channels:
  overrides:
    blocked: {between: [sbs, su], extra_loss_db: 20}   # assumed
