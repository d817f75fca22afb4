"""A survey from start to finish: scan the terrain, sweep it with the model, and write the results."""

import shutil
from hashlib import sha256
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from vedette.core import boxes
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.core.run import READY_FOLDER, Run
from vedette.geo.georeference import Georeference
from vedette.geo.raster import Raster, open_raster
from vedette.runtime.model import Model
from vedette.runtime.tiles import Tiling
from vedette.surveying import products
from vedette.surveying.area import read_area
from vedette.surveying.blocks import Block, Outcome, plan
from vedette.surveying.hazard import distances, landing_sites
from vedette.surveying.report import write_report
from vedette.surveying.sweep import sweep, touching
from vedette.surveying.terrain import Terrain, scan
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.progress import progress, say
from vedette.utils.units import length
from vedette.utils.versioned import read_versioned, write_versioned

FORMAT = 1
_USUAL_RADIUS = 20  # pixels
# The digest and threshold of the ready `craters` before it normalised, whose surveys still open.
_FIRST_CRATERS = "3716f090c07c0f05b185ebb58d0848823eedcc1e631f4e7e8e6a46477d7869c7", 0.36


def _typical_pixel(raster: Raster) -> float:
    """The longer side of a pixel on the ground."""
    lattice = np.meshgrid(*(np.linspace(0.1, 0.9, 9) * side for side in raster.size))
    return float(np.nanmedian(raster.ground.pixel_sides(*lattice).max(axis=-1)))


def _landing_radius(written: str | float | None, raster: Raster) -> float:
    """In the ground's unit."""
    try:
        radius = length(written or f"{_USUAL_RADIUS}px", _typical_pixel(raster), raster.ground.unit == "m")
    except ValueError as error:
        raise VedetteError(f"--radius {written} will not do: {error}.") from error
    if not radius:
        raise VedetteError("--radius must be more than 0.")
    return radius


def _take_up(folder: Path, job: dict[str, Any], ready: bool) -> dict[str, Any] | None:
    """Claims the folder for this job, whose model may be a `ready` one. Returns its result if it has one."""
    notes = folder / "survey.json"
    if not notes.exists():
        write_versioned(notes, FORMAT, job=job)
        return None
    with read_versioned(notes, FORMAT, "Choose another --out.") as fields:
        earlier = dict(fields["job"])
    if renewed := ready and earlier.get("model") == _FIRST_CRATERS[0]:
        earlier["model"] = job["model"]
        if earlier.get("--conf") == _FIRST_CRATERS[1]:
            earlier["--conf"] = job["--conf"]
    if changed := [key for key, value in job.items() if earlier.get(key) != value]:
        raise VedetteError(f"{folder} holds a survey with another {changed[0]}. Choose another --out.")
    result: dict[str, Any] | None = fields.get("result")
    if result:
        say("This survey was finished before, so its files are left as they are.")
        if "coordinates" not in result:
            say("An earlier Vedette made it, which took unreadable ground for clear. Survey again elsewhere.")
    elif renewed:
        say("The ready model has changed since this survey began, so it starts again.")
        shutil.rmtree(folder / ".work", ignore_errors=True)
        write_versioned(notes, FORMAT, job=job)
    else:
        say("Resuming.")
    return result


def _abandon(folder: Path, reason: str) -> NoReturn:
    """Leaves the folder free for another survey."""
    shutil.rmtree(folder / ".work")
    (folder / "survey.json").unlink()
    raise VedetteError(reason)


def _unreadable(share: str, card: Card) -> str:
    cure = (
        " This model does not normalise contrast; one trained with --set normalise=true reads faint ground."
    )
    return (
        f"The model cannot read {share} of the ground, which is blank, in shadow, blurred or too noisy."
        + cure * (not card.normalises)
    )


def _write(
    folder: Path, model: Model, raster: Raster, terrain: Terrain, everything: Detections, radius: float
) -> dict[str, Any]:
    """All but the mask. Craters just outside the area are hazards, but are not in the catalogue."""
    ground, card = raster.ground, model.card
    reliable, on_body = card.scores.get("reliable_from_px"), isinstance(ground, Georeference)
    reliable_km = float(f"{reliable * _typical_pixel(raster) / 1000:.3g}") if reliable and on_body else None
    note = "The model found no diameter reliably on its validation set."
    if reliable:
        also = f" ({reliable_km} km)" * on_body
        note = f"The model finds craters reliably from {reliable} px{also} in diameter."

    cells = (
        (boxes.centres(everything.xyxy) // terrain.cell)
        .clip(0, np.subtract(terrain.grey.shape[::-1], 1))
        .astype(int)
    )
    found = everything[
        terrain.surveyed[cells[:, 1], cells[:, 0]] & np.isfinite(ground.diameters(everything.xyxy))
    ]
    table = products.catalogue(found, raster, reliable)
    products.write_table(folder / "craters.csv", table)
    convention = ground.convention if isinstance(ground, Georeference) else None
    described = f"{note} lon and lat are in {convention}." if convention else note
    products.write_package(folder / "craters.gpkg", table, raster, described)
    if on_body:
        products.write_diam(folder / "craters.diam", table, terrain.area / 1e6, described)

    hazard = distances(everything.xyxy, terrain, ground, raster.size[0])
    products.write_hazard(folder / "hazard.tif", hazard, terrain.cell, raster, note)
    sites = landing_sites(hazard, terrain.cell, ground, radius)
    x, y, clear = (np.array([site[key] for site in sites]) for key in ("x_px", "y_px", "clearance"))
    landing = {
        "x_px": x,
        "y_px": y,
        **products.placed(x, y, raster),
        f"clearance_{ground.unit}": clear.round(2),
    }
    landing |= {
        f"radius_{ground.unit}": np.full(len(x), round(radius, 2)),
        "reliable_from_px": np.full(len(x), reliable or np.nan),
    }
    products.write_table(folder / "landing.csv", landing | products.convention(len(x), raster))
    result = {
        "craters": len(found),
        "area_km2" if on_body else "area_px": terrain.area / (1e6 if on_body else 1),
        "reliable_from_px": reliable,
        "reliable_from_km": reliable_km,
        "note": note,
        "unknown_share": round(1 - terrain.known.sum() / terrain.surveyed.sum(), 4),
        "coordinates": convention,
        "unit": ground.unit,
        "landing_radius": round(radius, 2),
        "landing_sites": [
            {key: float(landing[key][n]) for key in list(landing)[:-2]} for n in range(len(sites))
        ],
        "model": {
            "network": card.network,
            **{key: card.trained_on.get(key) for key in ("data", "credit", "limits")},
        },
    }
    write_report(folder / "report.html", result, raster, terrain, found.xyxy, table, hazard, radius)
    return result


def run_survey(
    loaded: Model,
    raster: PathLike,
    out: PathLike,
    area: PathLike | None,
    radius: str | float | None,
    conf: float | None,
    levels: int | None,
    shadow: int | None,
) -> dict[str, Any]:
    """The arguments are those of `vedette.survey`."""
    folder, work = Path(out), files.for_gdal(Path(out)) / ".work"
    if not (folder / "survey.json").exists() and any(folder.glob("[!.]*")):
        raise VedetteError(f"{folder} already holds something. Choose a new or empty folder as --out.")
    with open_raster(Path(raster)) as source:
        card, confidence, reach = loaded.card, loaded.confidence(conf), _landing_radius(radius, source)
        inside, outline = read_area(str(area), source.ground) if area else (None, "")
        levels = min(levels or 99, Tiling(card.tile).levels(source.size))
        job = {
            "raster": [source.path.name, (stat := source.path.stat()).st_size, stat.st_mtime_ns],
            "model": sha256(loaded.file.read_bytes() if loaded.file else card.dumps().encode()).hexdigest(),
            "--area": sha256(outline.encode()).hexdigest(),
            **{"--conf": confidence, "--levels": levels, "--shadow": shadow, "--radius": reach},
        }
        with files.alone_in(folder, f"Another survey is using {folder}."):
            ready = bool(
                loaded.file and loaded.file.resolve() == Run(READY_FOLDER / "craters").onnx.resolve()
            )
            if finished := _take_up(folder, job, ready):
                return finished | {"out": str(folder)}
            work.mkdir(exist_ok=True)
            # An earlier Vedette's terrain.npz has unreadable ground as known, so it is not taken up.
            copy, scanned = work / "half.tif", work / "ground.npz"
            if not scanned.exists():
                with progress("Reading") as update:
                    scan(source, inside, shadow, card.normalises, copy if levels > 1 else None, update).save(
                        scanned
                    )
            terrain = Terrain.load(scanned)
            if not terrain.surveyed.any():
                _abandon(folder, f"{raster} has no data{' inside --area' * bool(area)}.")
            blocks = touching(plan(source, card, levels), terrain)
            with progress("Surveying") as update:
                found = sweep(loaded, source, copy, blocks, confidence, work, update)
            if not (len(found) or terrain.known.any()):
                _abandon(folder, f"{raster}: {_unreadable('any', card)}")
            result = _write(folder, loaded, source, terrain, found, reach)
            if result["unknown_share"] > 0.5:
                say(_unreadable(f"{result['unknown_share']:.0%}", card))
            if card.task == "segment":

                def mask_of(block: Block) -> np.ndarray:
                    return Outcome.load(work / f"{block.name}.npz", card.classes).mask

                large = found[boxes.diameters(found.xyxy) > min(card.tile)]
                finest = (block for block in blocks if not block.level)
                products.write_mask(folder / "mask.tif", source, finest, mask_of, large, result["note"])
            write_versioned(folder / "survey.json", FORMAT, job=job, result=result)
            shutil.rmtree(work)
    return result | {"out": str(folder)}
