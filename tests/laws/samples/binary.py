from hypothesis import strategies as st

from tests.laws.samples.multiclass import classified

samples = classified("binary", st.just(2))
