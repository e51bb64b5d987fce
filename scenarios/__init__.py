"""The scenario and study files that come with netsim."""
