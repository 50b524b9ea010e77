"""Turn a text or an example image into a vector in the space of a project's features."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock

import numpy as np

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.config import Embed
from rennet.curation.path_finder import PathFinder
from rennet.encoders.encoder import embed_images
from rennet.encoders.feature_table import WEIGHTS_KEY, describe_encoder
from rennet.encoders.stored_weights import EncoderWeights
from rennet.project.checked_files import LocalFile
from rennet.project.paths import LEDGER, Project
from rennet.searching.index import FeatureIndex


class TextQueries:
    """Embeds texts with the project's encoder, whose text tower stays loaded after first use."""

    def __init__(self, project: Project) -> None:
        self._project, self._loading = project, Lock()
        self._encode: Callable[[str], Floats] | None = None

    def load(self) -> Callable[[str], Floats]:
        """Load the text tower, unless it is loaded. That takes seconds, and imports torch."""
        from rennet.encoders.text_tower import load_text_tower

        with self._loading:
            self._encode = self._encode or load_text_tower(*_encoder(self._project))
            return self._encode

    def vector(self, text: str) -> Floats:
        if not text.strip():
            raise RennetError("The text to search for is blank.", 'Give some, such as "a bottle".')
        return self.load()(text.strip())


def example_vector(project: Project, index: FeatureIndex, named: str) -> Floats:
    """The features of an image, which is a file on disk or a path in the archive.

    No model is loaded for an image that the project has.
    """
    if Path(named).is_file():
        file = LocalFile.at(Path(named))
        if (row := index.md5s.index_of(file.md5)) is None:
            return np.asarray(embed_images({file.md5: file}, *_encoder(project))[0], np.float32)
        return np.asarray(index.features[row])
    finder = PathFinder(project.read(LEDGER))
    path, md5 = finder.find(named, "No such file is on disk", "a path on disk")
    if md5 is None or (row := index.md5s.index_of(md5)) is None:
        raise RennetError(
            f"{path} has no features, since it is not a readable image with a label.",
            "Give its path on disk, or choose another image.",
        )
    return np.asarray(index.features[row])


def _encoder(project: Project) -> tuple[Embed, EncoderWeights]:
    """The project's encoder, and the weights that made its features, which a query must share."""
    params = project.params.embed
    if (project / params.pretrained).is_file():  # Stages run in the project's root.
        params = params.model_copy(update={"pretrained": str(project / params.pretrained)})
    return params, EncoderWeights(**describe_encoder(project)[WEIGHTS_KEY])
