"""Writing a data set into Minari's local folder."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import minari
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, flatten_space
from h5py import h5a, h5d, h5g, h5s, h5t
from minari.dataset.minari_dataset import parse_dataset_id
from minari.dataset.minari_storage import MinariStorage
from minari.namespace import create_namespace, list_local_namespaces
from minari.storage import get_dataset_path
from numpy.typing import NDArray

from dacenv.errors import InputError, show
from dacenv.evaluation.evaluation import Evaluation
from dacenv.files import scratch
from dacenv.version import RELEASE

Episode = tuple[dict[str, NDArray[Any]], dict[str, Any]]  # Its arrays, and its last `info`.

_TEXT = h5py.string_dtype()


def write_dataset(name: str, found: Evaluation, episodes: Iterable[Episode]) -> Any:
    """The data set appears only once it is whole."""
    try:
        namespace = parse_dataset_id(name)[0]
    except (ValueError, TypeError):
        raise InputError(f"A data set's id is like dacenv/agent-v0, unlike {show(name)}.") from None
    if (path := get_dataset_path(name).absolute()).exists():  # Minari trips on relative ones.
        raise InputError(f"{path} exists already. Choose another name or version.")
    task, side = found.task, found.side
    flat: Any = flatten_space(side.observation_space)
    spec = EnvSpec(
        "dacenv/" + task.env_id().rpartition("/")[2],  # A rival's has one slash too many.
        "dacenv.envs.single:DACEnv",
        kwargs={"env_id": task.env_id()} | task.settings(),
    )
    with scratch(path) as folder:
        (made := folder / "made").mkdir()
        storage = MinariStorage.new(
            made / "data",
            Box(flat.low.astype(np.float32), flat.high.astype(np.float32)),
            side.action_space,
            None if side.wrappers else spec,  # Minari could not make the wrappers again.
        )
        totals = _write_episodes(made / "data" / "main_data.hdf5", episodes)
        about = {
            "dataset_id": name,
            "algorithm_name": found.name,
            "description": f"{found.name} on {task.env_id()}, recorded by dacenv {RELEASE}.",
            "minari_version": minari.__version__,
            "dataset_size": storage.get_size(),
            "observation_names": side.observations,
            "settings": task.settings(),
            "wrappers": side.wrappers,
        }
        storage.update_metadata(about | totals)
        made.rename(path)
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)
    return minari.load_dataset(name)


@functools.cache
def _stored_type(dtype: np.dtype[Any]) -> Any:
    return h5t.py_create(dtype, logical=True)


def _write_episodes(path: Path, episodes: Iterable[Episode]) -> dict[str, int]:
    """In Minari's layout. Its own writer takes several times as long as the runs do."""
    count, total, scalar = 0, 0, h5s.create(h5s.SCALAR)
    with h5py.File(path, "w") as file:
        for arrays, info in episodes:
            group, steps = h5g.create(file.id, b"episode_%d" % count), len(arrays["rewards"])
            for key, array in arrays.items():
                kind, shape = _stored_type(array.dtype), h5s.create_simple(array.shape)
                h5d.create(group, key.encode(), kind, shape).write(h5s.ALL, h5s.ALL, array, kind)
            for key, value in (info | {"id": count, "total_steps": steps}).items():
                array = np.array(value, _TEXT if isinstance(value, str) else None)
                h5a.create(group, key.encode(), _stored_type(array.dtype), scalar).write(array)
            count, total = count + 1, total + steps
    return {"total_episodes": count, "total_steps": total}
