"""`survey`: a crater catalogue, a hazard map and landing sites from a raster of any size."""

from typing import Any

from vedette.runtime.load import placed
from vedette.runtime.model import Model
from vedette.surveying.survey import run_survey
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike


def survey(
    model: PathLike | Model,
    raster: PathLike,
    *,
    out: PathLike,
    area: PathLike | None = None,
    radius: str | float | None = None,
    conf: float | None = None,
    levels: int | None = None,
    shadow: int | None = None,
    cluster: str | None = None,
    engine: str = "auto",
) -> dict[str, Any]:
    """Finds the craters in a raster, and writes the catalogue, the maps and a report to the folder `out`.

    `radius` is that of the landing circles, `levels` the most scales to look at, and `shadow` the grey
    level up to which ground is unknown. The same call goes on with a survey that was killed.
    """
    if (levels is not None and levels < 1) or not 0 <= (shadow or 0) < 255:
        raise VedetteError("--levels runs from 1 up, and --shadow from 0 to 254.")
    with placed(model, engine, None, cluster) as loaded:
        return run_survey(loaded, raster, out, area, radius, conf, levels, shadow)
