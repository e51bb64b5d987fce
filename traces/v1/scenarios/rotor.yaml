extends: irs-uav
description: A heavy rotor, TDL-D with its own Rician factor, and keys that did nothing
time: {duration_s: 3}
spectrum: {subchannels: 4}
uavs: {uav: {destination_m: null, airframe: {model: rotary-wing, mass_kg: 5}}}
surfaces: {irs: {elements: [2, 2]}}
stations: {pbs: {offset_m: [0, 0, 5]}}
channels:
  air_ground: {rician_k_db: 3, taps: {profile: tdl-d, spread_s: 100e-9}}
  ground_ground: {path_loss: {model: umi, state: los}, fading: none}
  overrides:
    rich: {between: [pbs, pu], rician_k_db: 5}
    hop: {between: [sbs, irs], path_loss: {model: log-distance, exponent: 3}, fading: jakes}
