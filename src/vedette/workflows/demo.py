"""`demo`: the whole story on simulated pictures, with no data from the user."""

from pathlib import Path
from typing import Any

from vedette.core.files import PathLike, require_empty, unused
from vedette.core.progress import say
from vedette.workflows import harbour
from vedette.workflows.extras import require_training
from vedette.workflows.predict import predict
from vedette.workflows.train import train


def demo(*, out: PathLike | None = None, minutes: float = 0.75) -> dict[str, Any]:
    """Draws a labelled set, trains on it, and runs the model on a clip that it has not seen."""
    require_training("The demo")
    folder = Path(out) if out else unused(Path("runs/demo"))
    require_empty(folder)
    data, clip = folder / "simulated-harbour", folder / "simulated-clip.mp4"
    say(f"Drawing a simulated harbour in {data}.")
    harbour.draw_set(data, count=200)
    harbour.draw_clip(clip, seconds=6, seed=1)
    trained = train(data, minutes=minutes, out=folder / "run")
    results = predict(trained["run"], clip, out=folder / "predictions")
    return {
        **trained,
        "simulated": True,
        "video": str(folder / "predictions" / clip.name),
        "frames": len(results),
        "detections": sum(len(result.detections) for result in results),
    }
