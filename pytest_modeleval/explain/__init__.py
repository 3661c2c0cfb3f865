"""Why a gate failed: the slices that account for it, and their worst examples."""
