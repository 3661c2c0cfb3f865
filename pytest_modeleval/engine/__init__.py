"""From a spec to its measurements: the plan, slices, partitions, and where they are measured."""
