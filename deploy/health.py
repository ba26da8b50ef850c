"""The image's health check: fails unless the server at TIDEMINE_HTTP answers /healthz."""

import os
import sys
from http.client import HTTPConnection, HTTPException

address = os.environ["TIDEMINE_HTTP"]
if address != "off":
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    connection = HTTPConnection(host, int(port), timeout=4)
    try:
        connection.request("GET", "/healthz")
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        sys.exit(f"no answer from {address}: {error}")
    if status != 200:
        sys.exit(f"/healthz answered {status}")
