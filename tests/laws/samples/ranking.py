from tests.laws.samples import base

DOCUMENTS = 7


class Sample(base.Sample):
    """An example is a query. Its truth is the grade of some documents, and an output is the score of some."""

    key = "query"

    def _some_documents(self):
        return self.random.sample(range(DOCUMENTS), self.random.randint(1, 5))

    def draw_truth(self, number):
        return {document: self.random.randint(0, 3) for document in self._some_documents()}

    def draw_output(self, truth):
        return {document: self.random.randint(0, 3) / 2 for document in [min(truth), *self._some_documents()]}

    def perfect_output(self, truth):
        return truth

    def truth_rows(self, truth, names):
        return [{"id": names.id("page", 7 * document), "label": grade} for document, grade in truth.items()]

    def output_rows(self, output, names):
        return [{"id": names.id("page", 7 * document), "score": score} for document, score in output.items()]

    def keys(self, names):
        return {"outputs": {"scores": "score"}}
