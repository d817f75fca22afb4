"""Pretrained backbones and teachers, from Hugging Face or from a local folder."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    snapshot_download,
    try_to_load_from_cache,
)

from vedette.labelling.queries import Words, listed
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.progress import say

FOLDER_VARIABLE = "VEDETTE_WEIGHTS"
TEACHERS = ("google/owlvit-base-patch32", "facebook/detr-resnet-50")  # both Apache-2.0
_FILE = "model.safetensors"
_TEACHER_FILES = ("*.json", "*.txt", "*.model", _FILE)  # no pickles and no code
_CURE = (
    "On a machine with internet run `vedette weights --out DIR`, carry that folder here and "
    f"set {FOLDER_VARIABLE}=DIR."
)


def _carried(name: str) -> Path | None:
    """The copy in the folder that `vedette weights` wrote, if the environment names one."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return None
    if not (path := Path(folder) / name).exists():
        raise VedetteError(f"{FOLDER_VARIABLE} is set, but {path} does not exist. {_CURE}")
    return path


@contextmanager
def _fetching(kind: str, repository: str) -> Iterator[None]:
    say(f"Fetching the {kind} {repository} from huggingface.co, once.")
    try:
        # The download alone would try for half a minute before it admits that there is no network.
        get_hf_file_metadata(hf_hub_url(repository, _FILE), token=False)
        yield
    except Exception as error:  # the hub's and its HTTP client's failures share no base class
        raise VedetteError(
            f"Could not fetch the {kind} {repository} ({type(error).__name__}). {_CURE}"
        ) from error


@dataclass(frozen=True)
class Pretrained:
    repository: str  # on Hugging Face
    credit: str

    @property
    def file_name(self) -> str:
        """What it is called in a folder of starting weights."""
        return f"{self.repository.partition('/')[2]}.safetensors"

    def locate(self) -> Path:
        """The local file. Only a machine with neither the folder nor a cached copy uses the network."""
        if path := _carried(self.file_name):
            return path
        if isinstance(cached := try_to_load_from_cache(self.repository, _FILE), str):
            return Path(cached)
        with _fetching("starting weights", self.repository):
            return Path(hf_hub_download(self.repository, _FILE, token=False))


def teacher_names(teacher: PathLike | Words | None) -> list[str]:
    """One name or folder, or several with commas between them."""
    if isinstance(teacher, os.PathLike) or (isinstance(teacher, str) and Path(teacher).is_dir()):
        return [os.fspath(teacher)]
    return listed(teacher or TEACHERS)


def teacher_folder_name(teacher: str) -> str:
    """What a teacher is called in a folder of starting weights."""
    return Path(teacher).resolve().name if Path(teacher).is_dir() else teacher.replace("/", "--")


def teacher_files(teacher: str) -> list[Path]:
    folder = locate_teacher(teacher)
    return sorted(file for pattern in _TEACHER_FILES for file in folder.glob(pattern))


def locate_teacher(teacher: str) -> Path:
    """The folder of a transformers model, given as a folder or as a name on Hugging Face."""
    if (Path(teacher) / "config.json").is_file():
        return Path(teacher)
    if Path(teacher).exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", teacher):
        raise VedetteError(
            f"With --find, the teacher is a name on Hugging Face, such as {TEACHERS[0]}, or a folder with "
            f"such a model's config.json. {teacher} is neither."
        )
    if path := _carried(teacher_folder_name(teacher)):
        return path
    if isinstance(cached := try_to_load_from_cache(teacher, _FILE), str):
        return Path(cached).parent
    with _fetching("teacher", teacher):
        # The weights come last, so that a cache that has them has the rest too.
        snapshot_download(teacher, allow_patterns=list(_TEACHER_FILES[:-1]), token=False)
        return Path(hf_hub_download(teacher, _FILE, token=False)).parent


MOBILENET_V3 = Pretrained("timm/mobilenetv3_small_100.lamb_in1k", "ImageNet-1k, by timm, Apache-2.0")
MOBILENET_V4 = Pretrained("timm/mobilenetv4_conv_small.e2400_r224_in1k", "ImageNet-1k, by timm, Apache-2.0")
ALL = (MOBILENET_V4, MOBILENET_V3)
