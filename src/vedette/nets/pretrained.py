"""Pretrained backbone weights, from Hugging Face or from a local folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say

FOLDER_VARIABLE = "VEDETTE_WEIGHTS"
_FILE = "model.safetensors"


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
        cure = (
            "On a machine with internet run `vedette weights --out DIR`, carry that folder here and "
            f"set {FOLDER_VARIABLE}=DIR."
        )
        if folder := os.environ.get(FOLDER_VARIABLE):
            if not (path := Path(folder) / self.file_name).is_file():
                raise VedetteError(f"{FOLDER_VARIABLE} is set, but {path} does not exist. {cure}")
            return path
        if isinstance(cached := try_to_load_from_cache(self.repository, _FILE), str):
            return Path(cached)
        say(f"Fetching the starting weights {self.repository} from huggingface.co, once.")
        try:
            # The download alone would try for half a minute before it admits that there is no network.
            get_hf_file_metadata(hf_hub_url(self.repository, _FILE), token=False)
            return Path(hf_hub_download(self.repository, _FILE, token=False))
        except Exception as error:  # the hub's and its HTTP client's failures share no base class
            raise VedetteError(
                f"Could not fetch the starting weights {self.repository} ({type(error).__name__}). {cure}"
            ) from error


MOBILENET_V3 = Pretrained("timm/mobilenetv3_small_100.lamb_in1k", "ImageNet-1k, by timm, Apache-2.0")
MOBILENET_V4 = Pretrained("timm/mobilenetv4_conv_small.e2400_r224_in1k", "ImageNet-1k, by timm, Apache-2.0")
ALL = (MOBILENET_V4, MOBILENET_V3)
