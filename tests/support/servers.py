"""Real servers from Debian's packages, each on a port of its own and otherwise with its defaults."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.waiting import free_port, is_listening, until

_LIGHTTPD = """
server.modules = ("mod_cgi")
server.bind = "127.0.0.1"
server.port = {port}
server.document-root = "{folder}/www"
server.upload-dirs = ("{folder}")
server.stream-response-body = 1
cgi.assign = ("" => "/bin/sh")
"""
_NGINX = """
daemon off;
master_process off;
pid {folder}/pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/body;
    proxy_temp_path {folder}/proxy;
    fastcgi_temp_path {folder}/fastcgi;
    uwsgi_temp_path {folder}/uwsgi;
    scgi_temp_path {folder}/scgi;
    server {{
        listen 127.0.0.1:{port} {tls};
        location / {{ proxy_pass {upstream}; }}
    }}
}}
"""
_MUTUAL_TLS = """ssl;
        ssl_certificate {own.certificate};
        ssl_certificate_key {own.key};
        ssl_client_certificate {clients.ca};
        ssl_verify_client on"""
_TINYPROXY = """
Listen 127.0.0.1
Port {port}
LogLevel Connect
LogFile "{log}"
{login}
"""
_PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={upstream} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
server_round_robin = {round_robin}
"""


class Servers(ExitStack):
    def __init__(self, find_program):
        super().__init__()
        self._find_program = find_program

    def lighttpd(self, scripts):
        """Serves shell scripts, given by their paths, as CGI. Returns its URL."""
        folder, port = self._folder(), free_port()
        for path, script in scripts.items():
            (file := folder / f"www{path}").parent.mkdir(parents=True, exist_ok=True)
            file.write_text(script)
        self._start("lighttpd", ["-D", "-f"], _LIGHTTPD, folder, port)
        return f"http://127.0.0.1:{port}"

    def nginx(self, upstream, own=None, clients=None):
        """Returns the URL of a proxy to `upstream`. Given two authorities, it demands a certificate of `clients`."""
        options = {"upstream": upstream, "tls": _MUTUAL_TLS.format(own=own, clients=clients) if own else ""}
        self._start("nginx", ["-e", "stderr", "-c"], _NGINX, self._folder(), port := free_port(), **options)
        return f"{'https' if own else 'http'}://127.0.0.1:{port}"

    def tinyproxy(self, log, login=None):
        """Returns the port of a forward proxy, which writes each request to `log`."""
        options = {"log": log, "login": f"BasicAuth {' '.join(login)}" if login else ""}
        self._start("tinyproxy", ["-d", "-c"], _TINYPROXY, self._folder(), port := free_port(), **options)
        return port

    def pgbouncer(self, postgres, mode, round_robin=0):
        """Returns the URL of a new database, through the pooler."""
        flags = ["-q", "-u", "postgres"] if os.geteuid() == 0 else ["-q"]  # it refuses to run as root
        options = {"upstream": postgres.port, "mode": mode, "round_robin": round_robin}
        self._start("pgbouncer", flags, _PGBOUNCER, self._folder(), port := free_port(), **options)
        return postgres.new_database().replace(f":{postgres.port}/", f":{port}/")

    def _folder(self):
        (folder := Path(self.enter_context(TemporaryDirectory()))).chmod(0o755)
        return folder

    def _start(self, program, flags, template, folder, port, **options):
        (folder / "settings").write_text(template.format(folder=folder, port=port, **options))
        child = self.enter_context(subprocess.Popen([self._find_program(program), *flags, folder / "settings"]))
        self.callback(child.kill)
        until(lambda: child.poll() is not None or is_listening(port))
        assert child.poll() is None, f"{program} did not start"
