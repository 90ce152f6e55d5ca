"""This package defines and presents the report of how well a gateway did over a span of time."""
