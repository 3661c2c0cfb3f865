from tests.laws.samples import multiclass

COSTS = {"false_negative": 7, "false_positive": 2}


class Sample(multiclass.Sample):
    class_counts = (2,)

    def keys(self, names):
        return super().keys(names) | {"options": {"positive": names.classes[1], "costs": COSTS}}
