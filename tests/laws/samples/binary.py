from tests.laws.samples import multiclass


class Sample(multiclass.Sample):
    class_counts = (2,)

    def keys(self, names):
        return super().keys(names) | {"options": {"positive": names.classes[1]}}
