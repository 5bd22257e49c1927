"""Some libraries are optional, so their absence needs explaining."""

import json
from importlib import import_module, metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
            raise ModuleNotFoundError(
                f"{purpose} needs {module}, which comes with the {extra!r} extra. Install it "
                f'from the project\'s folder: python -m pip install "{_project_folder()}[{extra}]"',
                name=module,
            ) from None


def require_matplotlib() -> None:
    require_extra("plot", "widemargin.plot", "matplotlib")


def _project_folder() -> str:
    """The bare name would send pip to PyPI, where the project is not published."""
    folders = [Path(__file__).resolve().parents[2]]
    for distribution in metadata.distributions(name="widemargin"):
        origin = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url"))
        if origin.scheme == "file":
            folders.append(Path(url2pathname(origin.path)))
    checkouts = (folder for folder in folders if (folder / "src" / "widemargin").is_dir())
    return str(next(checkouts, "path/to/widemargin"))
