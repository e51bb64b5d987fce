"""Write the movement table of the `urban` scenario: cars on a grid of streets, turning at random.

python examples/make_vehicles.py scenarios/movement/vehicles.csv
"""

import csv
import sys

import numpy as np

BLOCK_M, BLOCKS, CARS, DURATION_S = 100, 4, 12, 60
HEADINGS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])

rng = np.random.default_rng(7)
with open(sys.argv[1], "w", newline="") as file:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["time", "id", "x", "y"])
    for car in range(CARS):
        # Half of the cars are there from the start; the others enter later, and some leave early.
        time_s = 0.0 if car % 2 else rng.uniform(0, 25)
        leave_s = DURATION_S + 1 if car % 3 else time_s + 30
        corner, heading = rng.integers(0, BLOCKS + 1, 2), np.zeros(2)
        while True:
            table.writerow([f"{time_s:.1f}", f"car{car}", *corner * BLOCK_M])
            if time_s >= leave_s:
                break
            ways = [
                way for way in HEADINGS if way @ heading >= 0 and ((corner + way) % (BLOCKS + 1) == corner + way).all()
            ]
            heading = ways[rng.integers(len(ways))]
            corner, time_s = corner + heading, time_s + BLOCK_M / rng.uniform(7, 14)
