"""Runs slow jobs in a child process."""
