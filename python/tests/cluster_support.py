"""Servers and files for the tests of clusters. Everything listens on loopback."""

import gzip
import json
import os
import random
import shutil
import socket
import socketserver
import subprocess
import threading
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import netCDF4
import psutil
from support import TIMEOUT_SECONDS, require

KEY_ID, SECRET = "daybook-test-key", "daybook-test-secret"
_PORT_FLAGS = [
    f"{server}.port{grpc}"
    for grpc in ("", ".grpc")
    for server in ("s3", "filer", "master", "volume")
]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class S3:
    """SeaweedFS, with the bucket `private`. Tests look into it through its filer."""

    def __init__(self, directory):
        weed = require(shutil.which("weed"), "the program weed")
        with ExitStack() as stack:
            sockets = [
                stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(8)
            ]
            ports = [item.getsockname()[1] for item in sockets]
        self.port, self._bucket = ports[0], f"http://127.0.0.1:{ports[1]}/buckets/private"
        credentials = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        owner = {"name": "owner", "actions": ["Admin"], "credentials": credentials}
        (directory / "identities.json").write_text(json.dumps({"identities": [owner]}))
        settings = """-logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1
            -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=256
            -volume.max=64 -volume.minFreeSpace=0 -s3 -s3.config=identities.json -s3.port.iceberg=0
            -s3.localSocket=s3.sock -filer.localSocket=filer.sock"""
        options = settings.split()
        options += [f"-{flag}={port}" for flag, port in zip(_PORT_FLAGS, ports, strict=True)]
        with (directory / "log").open("w") as log:
            self._process = subprocess.Popen([weed, *options], cwd=directory, env={}, stderr=log)

    def wait(self):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                self.put("ready", b"yes")
                return socket.create_connection(("127.0.0.1", self.port)).close()
            time.sleep(0.1)
        raise AssertionError("SeaweedFS did not start")

    def put(self, key, content):
        _DIRECT.open(urllib.request.Request(f"{self._bucket}/{key}", content, method="PUT")).close()

    def files(self, directory):
        """The content of each file at any depth in a directory."""
        listing = urllib.request.Request(
            f"{self._bucket}/{directory}/?limit=1000", headers={"Accept": "application/json"}
        )
        found = {}
        try:
            entries = json.load(_DIRECT.open(listing))["Entries"] or []
        except urllib.error.HTTPError as error:
            assert error.code == 404
            return found
        for entry in entries:
            name, is_directory = Path(entry["FullPath"]).name, entry["Mode"] >> 31
            if is_directory:
                found |= {f"{name}/{k}": v for k, v in self.files(f"{directory}/{name}").items()}
            else:
                found[name] = _DIRECT.open(f"{self._bucket}/{directory}/{name}").read()
        return found

    def close(self):
        self._process.kill()
        self._process.wait()


class FaultProxy(socketserver.ThreadingTCPServer):
    """Relays to a server, and can kill the worker that makes a certain request.

    The server has then handled the request, and the worker has received part of the response.
    """

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.port, self.url = port, f"http://127.0.0.1:{self.server_address[1]}"
        self.requests, self.killed_workers, self._triggers = [], [], []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def kill_at(self, client, method, path_suffix):
        """Kills the first worker that sends `method` for a path that ends in `path_suffix`."""
        self.requests.clear()
        self.killed_workers.clear()
        self._triggers = [(method, path_suffix, list(client.run(os.getpid).values()))]

    def count(self, request):
        return self.requests.count(request)

    def select_worker_to_kill(self, data, port):
        """The worker to kill for these bytes from this port, if any."""
        method, _, rest = data[:2000].decode("latin-1").partition(" /")
        if method not in ("GET", "PUT"):
            return None
        path = rest.partition(" ")[0]
        with self._lock:
            self.requests.append((method, path))
            for expected_method, path_suffix, pids in self._triggers:
                if expected_method == method and path.endswith(path_suffix):
                    for worker in map(psutil.Process, pids):
                        if any(item.laddr.port == port for item in worker.net_connections()):
                            self._triggers = []
                            self.killed_workers.append((worker, (method, path)))
                            return worker
        return None

    def close(self):
        self.shutdown()
        self.server_close()


class _ProxyHandler(socketserver.BaseRequestHandler):
    worker_to_kill = None

    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.port)) as server, suppress(OSError):
            threading.Thread(target=self.forward_requests, args=[server], daemon=True).start()
            while data := server.recv(1 << 16):
                if self.worker_to_kill:
                    self.request.sendall(data[: len(data) // 2])
                    return self.worker_to_kill.kill()
                self.request.sendall(data)

    def forward_requests(self, server):
        with suppress(OSError):
            while data := self.request.recv(1 << 16):
                self.worker_to_kill = self.worker_to_kill or self.server.select_worker_to_kill(
                    data, self.client_address[1]
                )
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)


def write_rain(directory, years, stations=range(400), seed=0):
    """Ten days of each year, and the station list, as NOAA's server lays GHCN-Daily out."""
    rng = random.Random(seed)
    (directory / "by_year").mkdir(parents=True, exist_ok=True)
    for year in years:
        rows = (
            f"USC000{station:05},{year}01{day:02},{element},{rng.randrange(900)},,,7,0700\n"
            for day in range(1, 11)
            for station in stations
            for element in ("PRCP", "TMAX")
            if rng.random() > 0.01
        )
        (directory / f"by_year/{year}.csv.gz").write_bytes(gzip.compress("".join(rows).encode(), 1))
    position = "40.5000  -73.2500   12.0 NY"
    listed = (f"USC000{station:05}  {position} MADE UP {station}\n" for station in range(500))
    (directory / "ghcnd-stations.txt").write_text("".join(listed))
    return directory


def write_grids(directory, count=4):
    """NetCDF files of both kinds, with three variables each."""
    directory.mkdir()
    for number in range(count):
        kind = "NETCDF4" if number % 2 else "NETCDF3_CLASSIC"
        with netCDF4.Dataset(directory / f"grid{number}.nc", "w", format=kind) as grid:
            grid.createDimension("x", 100)
            for offset, name in enumerate("tuv"):
                grid.createVariable(name, "f4", ["x"])[:] = [
                    number + offset * x for x in range(100)
                ]
    return directory


def read_files(directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}
