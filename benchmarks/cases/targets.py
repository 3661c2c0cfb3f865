"""The rows that speed is judged by, in one table: `python -m benchmarks targets`."""

from benchmarks.cases import classification, detection, forecasting, outlines, ranking, regression, specs, transcription
from benchmarks.harness import Case

VALUES = regression.whole_process("parquet", regression.VALUES_SPEC, regression.VALUES_SCRIPT)
CASES = [
    Case("pytest: one small spec", specs.one_spec, (specs.ROWS,)),
    Case("pytest: specs of 1,500 rows each", specs.small_specs, (150,)),
    Case("pytest: 10 classes, float32 Parquet", classification.whole_process("float32"), (10_000, 1_000_000)),
    Case("evaluate: TREC files, lines", ranking.from_files(1000, 0.05), (15_000, 1_500_000)),
    Case(
        "evaluate: COCO files, 100 detections an image",
        detection.from_files(detection.LIKE_COCO, detection.FAST),
        (10_000, 300_000),
    ),
    Case("pytest: values, Parquet", VALUES, (1_000_000,)),
    Case("score: word error rate", transcription.word_error(["werx"]), (10_000,)),
    Case("evaluate: COCO masks", outlines.from_files(outlines.masks, "segm", ["hotcoco"]), (200_000,)),
    Case("pytest: forecasting, Parquet", forecasting.whole_process, (15_000,)),
]
