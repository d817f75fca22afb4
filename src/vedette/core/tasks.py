"""The two tasks, and the scores that each is judged by."""

# Each score's key and title. The first picks the best weights and the precision to deploy.
HEADLINES = {
    "detect": {
        "map50_95": "mAP50-95",
        "map50": "mAP50",
        "precision": "Precision",
        "recall": "Recall",
        "f1": "F1",
    },
    "segment": {
        "f1": "F1",
        "iou": "IoU",
        "precision": "Precision",
        "recall": "Recall",
        "accuracy": "Accuracy",
    },
}
TASKS = tuple(HEADLINES)
# Other models that a run's card may hold the scores of, on the run's own validation pictures.
RIVALS = {"teacher": "Its teacher", "previous": "The model it started from"}


def main_score(task: str) -> str:
    return next(iter(HEADLINES[task]))
