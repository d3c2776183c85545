"""The public function that erases a person."""

import os

from tigermatch.config import ConfigSource
from tigermatch.report.forgetting.steps import Erasure, forget_person


def forget(
    id: str | int,
    *paths: str | os.PathLike[str],
    config: ConfigSource = None,
    key: str | os.PathLike[str] | None = None,
) -> Erasure:
    """Erase a person from stored results, at once and for good.

    The others keep their history and their mail rows. An id that is in no result is no error.

    Parameters
    ----------
    id : str or int
        Their id. Only a mail address may differ in case.
    *paths : path
        Run folders, files of factors, indexes, or folders that hold any of those.
    config : path or dict, optional
        For results with pseudonyms: the config that names their key.
    key : path, optional
        The file of that key, in place of `config`.

    Returns
    -------
    Erasure
        Whether they were `found`, and in which `files`. `erased` and `not_reached` are sentences.

    Examples
    --------
    >>> import tempfile
    >>> import tigermatch as tm
    >>> factors = tm.own_factors([[0.1], [0.2], [0.3]], [[1], [1], [1]], ["ann", "bo", "cy"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     factors.save(f"{folder}/factors.npz")
    ...     tm.forget("bo", folder).found, tm.read_cohort(folder).ids.tolist()
    (True, ['ann', 'cy'])
    """
    return forget_person(id, paths, config, key)
