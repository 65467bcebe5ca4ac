"""Serves a folder: python web_server.py FOLDER HOST PORT"""

import sys
from pathlib import Path

from aiohttp import web


async def whole_file(request):
    path = Path(sys.argv[1], request.match_info["folder"], request.match_info["name"])
    return web.Response(body=path.read_bytes()) if path.is_file() else web.Response(status=404)


if __name__ == "__main__":
    root, host, port = sys.argv[1:]
    application = web.Application()
    application.add_routes([web.get("/no-ranges/{folder}/{name}", whole_file)])
    application.add_routes([web.static("/", root)])
    web.run_app(application, host=host, port=int(port), backlog=1000, print=None)
