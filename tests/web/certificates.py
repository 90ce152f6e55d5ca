"""This module has OpenSSL make a certificate for a page on loopback."""

import subprocess

from tests.environment import find_program


def make_certificate(folder):
    """Write a self-signed certificate and its key, and return the `[web]` keys that name them."""
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out page.pem -subj /CN=page"
    )
    command = [find_program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return {"certificate": str(folder / "page.pem"), "key": str(folder / "key.pem")}
