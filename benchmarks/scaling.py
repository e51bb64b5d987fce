"""Time and memory at ten times the users, elements, subchannels and slots of `irs-uav`, under `random`; and
`greedy` with power levels as the stations double.
"""

from common import best_s, in_new_process, levelled_cells, slot_timer

BASE = {"extends": "irs-uav", "time": {"duration_s": 600}, "uavs": {"uav": {"destination_m": None}}}
CHANGES = {
    "as shipped, for 600 slots": {},
    "80 users": {"users": {"su": {"count": 40}, "pu": {"count": 40}}},
    "640 elements": {"surfaces": {"irs": {"elements": [20, 32]}}},
    "640 subchannels": {"spectrum": {"subchannels": 640}},
    "6,000 slots": {"time": {"duration_s": 6000}},
    "60,000 slots": {"time": {"duration_s": 60_000}},
}

if __name__ == "__main__":
    print("| Size | Time a slot | Against the first row | Peak memory |\n|---|---|---|---|")
    first = None
    for size, change in CHANGES.items():
        speed, memory_mb = in_new_process(BASE | change, "random", 1 if size == "60,000 slots" else 5)
        first = first or speed
        print(f"| {size} | {1e3 / speed:.2f} ms | {first / speed:.1f} times | {memory_mb:.0f} MB |", flush=True)
    print("\n| Stations with power levels | Time a slot, with set-up | Against the row above |\n|---|---|---|")
    last_s = None
    for cells in (128, 256, 512):
        (slot_s,) = best_s(slot_timer(levelled_cells(cells), "greedy", 1, 1, False, with_set_up=True))
        print(f"| {cells} | {1e3 * slot_s:.0f} ms | {f'{slot_s / last_s:.1f} times' if last_s else ''} |", flush=True)
        last_s = slot_s
