"""This package works out from the store how well a gateway did over a span of time, for `plantgate report`."""
