extends: irs-uav
time: {duration_s: 8}
spectrum: {subchannels: 6}
uavs:
  uav: {destination_m: null}
surfaces:
  irs: {elements: [2, 3]}
stations:
  jam: {role: jammer, position_m: [200, 250, 10], max_power_dbm: 0}
users:
  su:
    traffic: {model: poisson, rate_bps: 3e6}
    queue: {deadline_s: 3, capacity_packets: 700}
  eve: {role: listener, positions_m: [[300, 50]], noise_figure_db: 20}
link: {gap_db: 3, max_sinr_db: 30}
metrics:
  weakest_bps: mine.py:Weakest
  debt_s: {model: mine.py:Debt}
nodes: {"=<i>watcher": mine.py:Watcher}
control:
  backhaul: {delay_s: 0.002, loss: 0.4}
