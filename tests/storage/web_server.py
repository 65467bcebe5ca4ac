"""Serves a folder: python web_server.py FOLDER HOST PORT"""

import sys
from pathlib import Path

from aiohttp import web


async def send_file(request):
    name = request.path.removeprefix("/no-ranges")
    path = Path(sys.argv[1], name.lstrip("/"))
    if ".." in path.parts or not path.is_file():
        return web.Response(status=404)
    if request.path.startswith("/no-ranges"):
        return web.Response(body=path.read_bytes())
    response = web.FileResponse(path)
    response.content_length = 0  # or a refusal comes in chunks, which the proxy cannot pass on
    return response


if __name__ == "__main__":
    application = web.Application()
    application.router.add_get("/{path:.*}", send_file)
    web.run_app(application, host=sys.argv[2], port=int(sys.argv[3]), backlog=1000, print=None)
