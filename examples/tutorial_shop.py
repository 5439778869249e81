"""The tutorial's service. It closes the day's orders, and fails while a file named `locked` exists."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Shop(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        status, text = (500, b"the ledger is locked") if Path("locked").exists() else (200, b"closed")
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop)
    print(f"the shop listens on port {server.server_port}", flush=True)
    server.serve_forever()
