"""A simulated longwall face with exact labels and alarm times, for the demo and the benchmarks."""
