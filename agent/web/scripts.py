"""This module serves the page's scripts: every `.js` file in `static/`, under its own name."""

from functools import cache
from importlib.resources import files

from aiohttp import web


@cache
def scripts() -> dict[str, str]:
    """Map the path of each script's URL to its text."""
    folder = files("agent.web").joinpath("static")
    return {f"/{file.name}": file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".js")}


def script_routes() -> list[web.RouteDef]:
    return [web.get(path, _send_script) for path in scripts()]


async def _send_script(request: web.Request) -> web.Response:
    return web.Response(text=scripts()[request.path], content_type="text/javascript")
