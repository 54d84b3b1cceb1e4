"""From a model's name to a GGUF file on disk, downloaded and converted once."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, LocalEntryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

from dline_jupyter.errors import SettingError
from dline_jupyter.providers.embedded import conversion
from dline_jupyter.settings import folders

type Progress = Callable[[str, float | None], None]

REPORT_SECONDS = 0.2
DESCRIPTIONS = ["config.json", "tokenizer.json", "tokenizer_config.json"]
FORMS = "Use local:OWNER/REPO/FILE.gguf for a file on Hugging Face, or local:PATH for one on disk."
_PART = r"\w[\w.+-]*"
_ON_THE_HUB = re.compile(rf"({_PART}/{_PART})(?<!\.gguf)(?:/((?:{_PART}/)*{_PART}\.gguf))?")
_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})\.gguf")


def gguf_file(model: str, progress: Progress) -> Path:
    name = model.removeprefix("local:")
    if (path := Path(name).expanduser()).is_file():
        return path
    if not (match := _ON_THE_HUB.fullmatch(name)):
        raise SettingError(f"There is no model file at {path.absolute()}. {FORMS}")
    repository, file = match.groups()
    folder = folders.models_folder() / repository
    names = _shards(file) if file else [_converted_name(folder)]
    if not (target := folder / names[0]).exists():
        with _explained(name), _workshop(folder, progress) as scratch:
            if target.exists():
                return target
            if file:
                _download(repository, names, scratch, progress)
            else:
                _convert(repository, scratch / names[0], progress)
            target.parent.mkdir(parents=True, exist_ok=True)
            for each in reversed(names):  # the first file is the sign that all are there
                (scratch / each).replace(folder / each)
    return target


def _converted_name(folder: Path) -> str:
    """Whichever conversion is there, or else the name for a new one."""
    return next((path.name for path in folder.glob(f"{folder.name}*.gguf")), f"{folder.name}.gguf")


def _shards(file: str) -> list[str]:
    if not (match := _SHARD.fullmatch(file)):
        return [file]
    return [f"{match[1]}-{number + 1:05}-of-{match[2]}.gguf" for number in range(max(1, int(match[2])))]


@contextmanager
def _workshop(folder: Path, progress: Progress) -> Iterator[Path]:
    """An empty scratch folder that one process has at a time."""
    folder.mkdir(parents=True, exist_ok=True)
    if (scratch := folder / ".partial").exists():
        progress("Waiting for another kernel, which is fetching this model…", None)
    with filelock.FileLock(folder / ".lock"):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except SettingError:
        raise
    except Exception as error:  # the hub's client lets through whatever its transports raise
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        absent = isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError)
        if absent or status in (401, 403, 404):
            cure = "Check the name; a private or gated model needs HF_TOKEN."
            raise SettingError(f"Hugging Face does not offer {name}. {cure} {FORMS}") from None
        cure = (
            f"Check the connection to Hugging Face and the room in {folders.models_folder()}, and try again."
        )
        raise SettingError(f"Could not fetch {name}: {error}\n{cure}") from None


def _convert(repository: str, target: Path, progress: Progress) -> None:
    listed = huggingface_hub.list_repo_files(repository)
    if ready := [f"local:{repository}/{file}" for file in listed if file.endswith(".gguf")]:
        raise SettingError(f"{repository} holds GGUF files. Name one of them:\n" + "\n".join(ready))
    weights = [file for file in listed if re.fullmatch(r"model[\w-]*\.safetensors", file)]
    if described := bool(weights) and set(DESCRIPTIONS) <= set(listed):
        _download(repository, DESCRIPTIONS, target.parent, lambda text, fraction: None)
    if not (described and conversion.supports(target.parent)):
        raise SettingError(
            f"Only models built like SmolLM2 or Granite 3 can be converted, and {repository} is not. {FORMS}"
        )
    _download(repository, weights, target.parent, progress)
    text = f"Converting {repository} for llama.cpp. This is done once."
    conversion.convert(target.parent, target, lambda fraction: progress(text, fraction))


def _download(repository: str, names: list[str], folder: Path, progress: Progress) -> None:
    sizes = [huggingface_hub.hf_hub_download(repository, name, dry_run=True).file_size or 0 for name in names]
    total = max(1, sum(sizes))
    size = f"{total / 1e9:.1f} GB" if total >= 1e9 else f"{total / 1e6:.0f} MB"
    text = f"Downloading {repository} from Hugging Face: {size}, once. Interrupt the kernel to cancel."
    done = 0.0
    reported = 0.0

    class Bar(tqdm):
        def update(self, n: float | None = 1) -> Any:
            nonlocal done, reported
            done += n or 0
            if time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                progress(text, min(1, done / total))

    progress(text, 0)
    for name in names:
        huggingface_hub.hf_hub_download(repository, name, local_dir=folder, tqdm_class=Bar)
