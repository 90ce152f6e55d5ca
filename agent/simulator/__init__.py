"""A pretend plant on real sockets."""
