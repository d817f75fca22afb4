"""Large detectors from transformers, as the teachers of `--find`."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.functional import normalize

from vedette.core import boxes
from vedette.core.detections import Detections
from vedette.core.letterbox import size_of
from vedette.labelling.queries import Example, Query, Words
from vedette.nets.pretrained import TEACHERS, locate_teacher, teacher_names
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike

_LOWEST = 0.02  # the score from which a box is proposed
_PROMPT = "a photo of a {}"  # as OWL-ViT was trained
_OWL = ("owlvit", "owlv2")
_DETR_SIZE = {"shortest_edge": 576, "longest_edge": 896}  # half the time of its own 800
_COCO_NAMES = {
    **dict.fromkeys(("people", "pedestrian", "human"), "person"),
    **dict.fromkeys(("ship", "vessel"), "boat"),
    "lorry": "truck",
    "motorbike": "motorcycle",
}


class _Teacher:
    """Implements `labelling.proposals.Teacher`."""

    known: np.ndarray
    least_threshold: np.ndarray

    def __init__(self, name: str, folder: Path, auto_model: Any, queries: Sequence[Query]) -> None:
        self.name, self.classes = name, tuple(query.name for query in queries)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._net = auto_model.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
        self._net.eval().to(self._device)
        self._processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)

    def _forward(self, image: np.ndarray, **options: Any) -> Any:
        inputs = self._processor(
            images=torch.tensor(image).permute(2, 0, 1),
            input_data_format="channels_first",
            return_tensors="pt",
            **options,
        )
        with torch.inference_mode():
            return self._net(**inputs.to(self._device))

    def _found(self, xyxy: Tensor, scores: Tensor, class_ids: Any) -> Detections:
        found = Detections(xyxy.cpu().numpy(), scores.cpu().numpy(), np.array(class_ids, int), self.classes)
        return found[(found.class_ids >= 0) & (found.scores > _LOWEST)]


class ZeroShot(_Teacher):
    """An open-vocabulary detector. OWL-ViT and OWLv2 also take examples."""

    fixed_classes = False

    def __init__(self, name: str, folder: Path, queries: Sequence[Query]) -> None:
        super().__init__(name, folder, transformers.AutoModelForZeroShotObjectDetection, queries)
        self._is_owl = self._net.config.model_type in _OWL
        prompt = _PROMPT if self._is_owl else "{}"
        self._ids = {
            prompt.format(phrase.lower()): index
            for index, one in enumerate(queries)
            for phrase in one.phrases
        } or {prompt.format("thing"): -1}  # the network needs some text
        self._text = {"text": [list(self._ids)]} | ({"truncation": True} if self._is_owl else {})
        self._examples = [
            (index, self._embedding(example))
            for index, query in enumerate(queries)
            for example in query.examples * self._is_owl
        ]
        self.known = np.array([bool(one.phrases or (one.examples and self._is_owl)) for one in queries])
        self.least_threshold = np.full(len(queries), 0.1)

    def _boxes(self, output: Any, image: np.ndarray, threshold: float) -> dict[str, Any]:
        (found,) = self._processor.post_process_grounded_object_detection(
            output, threshold=threshold, target_sizes=[image.shape[:2]], text_labels=[list(self._ids)]
        )
        return dict(found)

    def _embedding(self, example: Example) -> Tensor:
        """Of the predicted boxes that fit the example, the class embedding least like the background's."""
        output = self._forward(example.image, **self._text)
        fit = boxes.iou(self._boxes(output, example.image, -1)["boxes"].cpu().numpy(), example.xyxy)
        embeddings = normalize(output.class_embeds[0], dim=1)
        fitting = embeddings[np.flatnonzero(fit >= 0.8 * fit.max())]
        return fitting[(fitting @ embeddings.mean(dim=0)).argmin()]

    @torch.inference_mode()
    def propose(self, image: np.ndarray) -> list[Detections]:
        output = self._forward(image, **self._text)
        found = self._boxes(output, image, -1 if self._is_owl else _LOWEST)
        # Grounding DINO answers with the words that it matched, which may be a part of a phrase.
        phrases = {text: get_close_matches(text, self._ids, 1) for text in set(found["text_labels"])}
        ids = [self._ids[phrases[text][0]] if phrases[text] else -1 for text in found["text_labels"]]
        parts = [self._found(found["boxes"], found["scores"], ids)]
        if self._examples:
            indices, embeddings = zip(*self._examples, strict=True)
            logits = self._net.class_predictor(
                output.image_embeds.flatten(1, 2), torch.stack(embeddings)[None]
            )
            best, example = logits[0][0].max(dim=1)
            likeness = 0.6 * (best - 1).sigmoid()  # on about the scale of a phrase's scores
            parts.append(self._found(found["boxes"], likeness, np.take(indices, example.tolist())))
        return parts


def _class_ids(labels: dict[int, str], queries: Sequence[Query]) -> dict[int, int]:
    """The query that each of a model's labels answers. A class counts only if all its phrases are labels."""
    numbers = {label.casefold(): number for number, label in labels.items()}
    ids: dict[int, int] = {}
    for index, query in enumerate(queries):
        words = [phrase.casefold() for phrase in query.phrases]
        found = [numbers.get(word, numbers.get(_COCO_NAMES.get(word, ""))) for word in words]
        if None not in found and not query.examples and set(found).isdisjoint(ids):
            ids |= {number: index for number in found if number is not None}
    return ids


class ClosedSet(_Teacher):
    """A detector with fixed classes, such as COCO's. It answers only for the classes that it has."""

    fixed_classes = True

    def __init__(self, name: str, folder: Path, queries: Sequence[Query], ids: dict[int, int]) -> None:
        super().__init__(name, folder, transformers.AutoModelForObjectDetection, queries)
        self._ids, self.known = ids, np.isin(np.arange(len(queries)), list(ids.values()))
        self._size = {"size": _DETR_SIZE} if self._net.config.model_type == "detr" else {}
        self.least_threshold = np.full(len(queries), 0.8 if self._size else 0.4)  # DETR's softmax is bold

    def propose(self, image: np.ndarray) -> list[Detections]:
        (found,) = self._processor.post_process_object_detection(
            self._forward(image, **self._size), threshold=_LOWEST, target_sizes=[size_of(image)[::-1]]
        )
        ids = [self._ids.get(label, -1) for label in found["labels"].tolist()]
        return [self._found(found["boxes"], found["scores"], ids)]


def _load(teacher: str, queries: Sequence[Query]) -> ZeroShot | ClosedSet | None:
    folder = locate_teacher(teacher)
    name = folder.resolve().name if Path(teacher).is_dir() else teacher  # a card holds no paths
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if type(config) in transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING:
            return ZeroShot(name, folder, queries)
        if type(config) not in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING:
            raise VedetteError(
                f"The teacher {teacher} is a {config.model_type} model, which detects nothing."
            )
        ids = _class_ids(config.id2label, queries)
        return ClosedSet(name, folder, queries, ids) if ids else None
    except (OSError, ValueError, SafetensorError) as error:
        raise VedetteError(f"The teacher {teacher} cannot be loaded: {error}") from error


def load_teachers(teacher: PathLike | Words | None, queries: Sequence[Query]) -> list[ZeroShot | ClosedSet]:
    """The named or default teachers, without those that know none of the classes."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    teachers = [one for name in teacher_names(teacher) if (one := _load(name, queries))]
    for index, query in enumerate(queries):
        if not any(one.known[index] for one in teachers):
            raise VedetteError(
                f"No teacher can look for {query.name!r}. Other words than a teacher's own classes, and "
                f"examples, need one such as {TEACHERS[0]}."
            )
    return teachers
