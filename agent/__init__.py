"""The plantgate gateway."""
