"""This package serves the searchable history of lab results, alarms and faults, as pages and as CSV."""
