"""How often noise-aware gates are wrong, on seeded synthetic models. Run `python -m benchmarks.simulation`."""
