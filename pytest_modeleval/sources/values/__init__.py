"""What text, number, date or list a cell is, whoever asks and whatever the format.

Numbers, dates and lists that are written out are read in SQL only. Text has a twin in Python, so that arrays need no
database; tests/sources/test_conformance.py holds the two together.
"""
