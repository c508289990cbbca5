"""A stand-in for OpenML and the Proben1 repository on loopback. Every address in its replies is its own."""

import hashlib
import io
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

from fairtrial.config.schema import DatasetEntry, Shared
from fairtrial.tables.sources.catalog import expand, locate

API = "/api/v1/xml"


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    manner: str = "whole"  # or "hang", "drip" (a byte at a time, for ever), "cut" (half the promised bytes)


def xml(root, content, status=200):
    return Reply(f'<oml:{root} xmlns:oml="http://openml.org/openml">{content}</oml:{root}>'.encode(), status)


def tags(**values):
    return "".join(f"<oml:{name}>{value}</oml:{name}>" for name, value in values.items())


def api_error(code, message="Refused"):
    return xml("error", tags(code=code, message=message), status=412)


HANG = Reply(manner="hang")
BUSY = api_error(107, "Database connection error")
BAD_GATEWAY = Reply(b"<html><body><h1>502 Bad Gateway</h1></body></html>", 502)
NOT_FOUND = Reply(status=404)


def example_table(rows=60):
    """The regression target `count` is made of small whole numbers, and neither target is last."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "count": rng.integers(0, 250, rows).astype(float),
            "label": pd.Categorical(rng.choice(["no", "yes"], rows), categories=["yes", "no"]),
            "x": np.where(np.arange(rows) == 3, np.nan, rng.normal(size=rows)),
            "colour": pd.Categorical(rng.choice(["red", "blue"], rows), categories=["red", "blue"]),
        }
    )


def nominal_values(column):
    return list(column.cat.categories) if column.dtype == "category" else []


def as_arff(table, sparse=False):
    lines = ["@relation example"]
    for name in table:
        levels = nominal_values(table[name])
        lines.append(f"@attribute {name} " + ("{" + ",".join(levels) + "}" if levels else "numeric"))
    lines.append("@data")
    zeros = [(nominal_values(table[name]) or [0])[0] for name in table]
    for row in table.itertuples(index=False):
        cells = ["?" if pd.isna(value) else str(value) for value in row]
        given = [f"{index} {cell}" for index, cell in enumerate(cells) if row[index] != zeros[index]]
        lines.append("{" + ",".join(given) + "}" if sparse else ",".join(cells))
    return "\n".join(lines).encode()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer(with_body=False)

    def do_GET(self):
        self.answer(with_body=True)

    def answer(self, with_body):
        server, path = self.server, self.path.partition("?")[0]
        replies = server.replies.get(path, [NOT_FOUND])
        reply = replies[0]
        if with_body:
            server.requests.append(path)
            server.queries.append(self.path.partition("?")[2])
            if len(replies) > 1:
                replies.pop(0)
        with suppress(ConnectionError):
            if reply.manner == "hang":
                server.hanging.set()
                self.rfile.read()  # until the client has gone
                server.hung_up.set()
                return
            self.send_response(reply.status)
            self.send_header("Content-Length", str(len(reply.body)))
            self.send_header("ETag", hashlib.md5(reply.body).hexdigest())
            self.end_headers()
            if with_body and reply.manner == "drip":
                while not server.closing.wait(0.1):
                    self.wfile.write(b" ")
            elif with_body:
                self.wfile.write(reply.body[: len(reply.body) // 2] if reply.manner == "cut" else reply.body)

    def log_message(self, *_):
        pass


class DataServer(ThreadingHTTPServer):
    """`replies` holds a list for each path: one reply a GET, and the last from then on."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.addresses = {"openml_server": self.url + API, "proben1_url": self.url + "/proben1"}
        self.replies, self.requests, self.queries = {}, [], []
        self.closing, self.hanging, self.hung_up = threading.Event(), threading.Event(), threading.Event()

    def shared(self, **settings):
        return Shared(**self.addresses, **settings)

    def fail_first(self, path, *replies):
        self.replies[path][:0] = replies

    def add_suite(self, suite, task_ids):
        content = tags(id=suite, main_entity_type="task", name="Suite", description="None", status="active")
        content += tags(creation_date="2020-01-01T00:00:00", creator=1)
        content += tags(data=tags(data_id=1), tasks="".join(tags(task_id=task_id) for task_id in task_ids))
        self.replies[f"{API}/study/{suite}"] = [xml("study", content)]

    def add_task(
        self,
        task_id,
        name="example",
        target="count",
        type_id=2,
        table=None,
        sparse=False,
        arff=None,
        parquet_server=None,
        **description,
    ):
        """The task's dataset has the id `task_id + 100`. Type 1 is classification, and 2 regression."""
        table = example_table() if table is None else table
        data_id = task_id + 100
        source = tags(data_set=tags(data_set_id=data_id, target_feature=target))
        procedure = tags(id=1, type="crossvalidation", data_splits_url=f"{self.url}/splits")
        procedure += "".join(f'<oml:parameter name="number_{of}">1</oml:parameter>' for of in ("repeats", "folds"))
        task = tags(task_id=task_id, task_type_id=type_id, task_type="Supervised")
        task += f'<oml:input name="source_data">{source}</oml:input>'
        task += f'<oml:input name="estimation_procedure">{tags(estimation_procedure=procedure)}</oml:input>'

        arff, parquet = arff or as_arff(table, sparse), io.BytesIO()
        table.to_parquet(parquet)
        dataset = tags(id=data_id, name=name, version=1, format="Sparse_ARFF" if sparse else "ARFF")
        dataset += tags(
            url=f"{self.url}/data/{data_id}.arff", parquet_url=f"{parquet_server or self.url}/data/{data_id}.pq"
        )
        dataset += tags(md5_checksum=hashlib.md5(arff).hexdigest(), default_target_attribute="x", **description)
        features = "".join(
            tags(
                feature=tags(index=index, name=column, data_type="nominal" if levels else "numeric")
                + "".join(tags(nominal_value=level) for level in levels)
            )
            for index, column in enumerate(table)
            for levels in [nominal_values(table[column])]
        )
        self.replies |= {
            f"{API}/task/{task_id}": [xml("task", task)],
            f"{API}/data/{data_id}": [xml("data_set_description", dataset)],
            f"{API}/data/features/{data_id}": [xml("data_features", features)],
            f"/data/{data_id}.arff": [Reply(arff)],
            f"/data/{data_id}.pq": [Reply(parquet.getvalue())],
        }


@contextmanager
def serving():
    server = DataServer()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()
        server.server_close()


def origin_of(shared, downloads, **source):
    (entry,) = expand([DatasetEntry(**source)], shared, downloads)
    return locate(entry, shared, downloads)


def download(origin, worker=None):
    origin.download(worker)


def read(origin):
    return origin.read()


def files_in(folder):
    """All but locks, which stay."""
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return sorted(path.relative_to(folder).as_posix() for path in paths)
