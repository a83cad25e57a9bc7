"""The example challenges of `medalist demo`, with generated data and simulated teams."""
