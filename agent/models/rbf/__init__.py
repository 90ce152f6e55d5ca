"""The RBF network, and MOFA, the genetic algorithm that designs it."""
