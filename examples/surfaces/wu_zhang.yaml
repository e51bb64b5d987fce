# The single-user set-up of Wu and Zhang, "Intelligent Reflecting Surface Enhanced Wireless Network via Joint Active
# and Passive Beamforming". Move the user with --set users.ue.positions_m=[[40,2,0]].
description: A user walks along the line from a station to a surface of 50 isotropic elements

time: {slot_s: 0.001, duration_s: 1}
spectrum: {carrier_hz: 2.4e9, bandwidth_hz: 1e6, subchannels: 1}    # neither changes the SNR
stations:
  ap: {position_m: [0, 0, 0], antennas: 4, max_power_dbm: 5}
surfaces:
  irs:
    position_m: [51, 0, 0]
    normal: [0, 1, 0]                       # the station lies in its plane
    elements: [5, 10]
    element: {pattern: isotropic, gain_dbi: 0, spacing: 0.5}
users:
  ue: {station: ap, positions_m: [[50, 2, 0]], noise_dbm: -80}
channels:
  ground_ground: {path_loss: {reference_loss_db: 30, exponent: 3.5}, fading: redrawn}
  overrides:
    to_surface: {between: [ap, irs], path_loss: {reference_loss_db: 30, exponent: 2}}     # line of sight
    from_surface: {between: [irs, ue], path_loss: {reference_loss_db: 30, exponent: 2.8}}
control: {controller: greedy}
