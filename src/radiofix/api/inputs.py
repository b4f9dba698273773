"""The site and model that a call was given."""

from collections.abc import Mapping

from radiofix.data.motion import Steps
from radiofix.errors import InputError
from radiofix.io.files import FilePath, Source, Sources
from radiofix.io.formats import bringing, listed
from radiofix.io.sites.site_file import read_site
from radiofix.io.tables.times import ReadOptions
from radiofix.methods.choice import DEFAULT_METHOD
from radiofix.methods.model import Model
from radiofix.site.schema import Site

SiteSource = Site | Source
ModelSource = Model | FilePath


def model_from(
    site: SiteSource | None, model: ModelSource | None, columns: Mapping[str, str] | None = None
) -> Model:
    """Return the model on the given site. Without a model, one that has learned nothing."""
    if model is None:
        if site is None:
            raise InputError("Give --site, with the anchors' positions, or --model.")
        return Model(method=DEFAULT_METHOD, site=read_site(site, columns=columns))
    loaded = model if isinstance(model, Model) else Model.load(model)
    return loaded if site is None else loaded.for_site(read_site(site, columns=columns))


def steps_for(readings: list[Source], motion: Sources | None, options: ReadOptions) -> Steps | None:
    """Return the given motion, or else that which phone recordings among the readings carry."""
    sources = bringing("motion", readings) if motion is None else listed(motion)
    if not sources:
        return None
    from radiofix.api.walking import read_steps

    return read_steps(sources, options)
