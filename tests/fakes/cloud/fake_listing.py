"""The least that `sweep --remote daytona` needs, for tests of the HTTP layer under it."""

from server import Service, main, route


class Listing(Service):
    """An account with no sandbox in it."""

    @route("GET", "/sandbox")
    def list(self, request):
        return {"items": [], "nextCursor": None}

    def state(self):
        return {}


main(Listing)
