"""This package compares the estimate's warnings with the lab's excursions, for every report that shows them."""
