"""The contents of `agent.json`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from dacenv.errors import InputError, show
from dacenv.files import read_bytes
from dacenv.limits import MAX_FILE_BYTES


class Normalisation(BaseModel):
    mean: tuple[float, ...]
    scale: tuple[float, ...]
    clip: float


class Form(BaseModel):
    kind: Literal["table", "network"]
    widths: tuple[Annotated[int, Field(ge=1, le=MAX_FILE_BYTES)], ...]
    activation: str
    head: str


class Description(BaseModel):
    format_version: int
    env: str
    observations: tuple[str, ...]
    normalisation: Normalisation
    policy: Form
    weights_sha256: str
    settings: dict[str, Any]
    wrappers: tuple[str, ...] = ()
    recipe: dict[str, Any]
    training: dict[str, Any]


def parse_description(path: Path, version: int) -> Description:
    content = read_bytes(path)
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from error
    if isinstance(data, dict) and data.get("format_version", version) not in range(1, version + 1):
        found = show(data["format_version"])
        raise InputError(f"{path} has format version {found}; this release reads up to {version}.")
    try:
        return Description.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise InputError(f"{path}: {place}: {first['msg']}.") from error
