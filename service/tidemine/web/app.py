"""The routes. They read the monitor and never touch the flush loop."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tidemine.stream.monitor import Monitor, Status


def create_app(monitor: Monitor) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(title="tidemine", docs_url=None, redoc_url=None)

    @app.get("/metrics")
    async def metrics() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(monitor.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """200 while the process is alive, whatever its status."""
        return {"status": monitor.state[0]}

    @app.get("/readyz")
    async def readyz(response: Response) -> dict[str, str]:
        """200 while this replica runs the job, and otherwise 503."""
        status, reason = monitor.state
        response.status_code = 200 if status is Status.RUNNING else 503
        return {"status": status, "reason": reason}

    return app
