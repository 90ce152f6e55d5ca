"""COS-MKELM: a kernel machine that learns each lab result as it comes, and the search that tunes it."""
