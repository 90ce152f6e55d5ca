"""This package keeps summaries of estimates, lab results and inputs, so that any span is quick to draw."""
