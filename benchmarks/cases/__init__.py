"""A module per area, each with a `CASES` list. All data are synthetic and seeded."""
