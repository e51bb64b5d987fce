"""The SimPy processes of a run: stations, UAVs, IRS controllers, users and controllers."""
