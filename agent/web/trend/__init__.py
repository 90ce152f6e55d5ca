"""This package serves the trend: its address, the data that the browser draws, and the replay of imports."""
