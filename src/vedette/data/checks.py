"""Problems of a data set as a whole: leaks between splits, and classes that are never trained on."""

from vedette.data.dataset import Dataset, Problem, Sample
from vedette.data.splits import leaks


def split_problems(dataset: Dataset) -> list[Problem]:
    def name(sample: Sample) -> str:
        return sample.path.relative_to(dataset.root).as_posix()

    problems = [
        Problem(name(sample), f"leakage: this {split} image is a near-duplicate of {name(twin)} in train")
        for split, sample, twin in leaks(dataset)
    ]
    if "train" in dataset.splits:
        trained = dataset.counts("train")
        unseen = [label for label, count in dataset.counts().items() if count and not trained[label]]
        problems += [Problem(".", f"class {label!r} has no labels in train") for label in unseen]
    return problems
