"""The daemon and the simulator together."""
