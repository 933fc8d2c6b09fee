"""A scripted server on loopback, for testing flush with the standard library alone."""

import ipaddress
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hushcount import Report
from hushcount.core.report import binary_length


def split(body):
    reports, at = [], 0
    while at < len(body):
        end = at + binary_length(body[at : at + 8])
        reports.append(Report.from_bytes(body[at:end]))
        at = end
    return reports


def receipt(stored=(), rejected=(), deferred=()):
    rejected = dict.fromkeys(rejected, "bad_report")
    fields = {"receipt": 1, "stored": [*stored], "rejected": rejected, "deferred": [*deferred]}
    return json.dumps(fields).encode()


def accept(request):
    request.answer(200, receipt(request.ids))


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.ids = [report.id for report in split(self.body)]
        self.server.batches.append(self.ids)
        self.server.seen.append((self.path, self.headers.items(), self.body))
        self.server.script(self)

    def answer(self, status, body=b"", headers=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def hang_up(self, last_bytes=b""):
        self.close_connection = True
        self.wfile.write(last_bytes)

    def handle(self):
        with suppress(OSError):  # Clients here often leave early.
            super().handle()


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.002,))
    thread.start()
    try:
        yield
    finally:
        server.shutdown()
        thread.join()


@contextmanager
def scripted(script=accept, pem=None):
    """`script(request)` answers each POST. It can be replaced through `server.script`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.script, server.batches, server.seen = script, [], []
        server.url = f"http{'s' * bool(pem)}://127.0.0.1:{server.server_port}/v1/reports"
        with serving(server):
            yield server


def certificate(path, name=None):
    """Write a key and its self-signed certificate, for 127.0.0.1 or else for `name`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name or "test")])
    host = x509.DNSName(name) if name else x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    day = timedelta(days=1)
    signed = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([host]), False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(private + signed.public_bytes(pem))
    return path
