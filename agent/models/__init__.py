"""The estimating methods, behind one small contract."""
