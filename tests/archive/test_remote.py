"""Archives at URLs, against moto's S3 server on loopback."""

import hashlib
import io
import os
import random
import socket
import sys
import tarfile
import threading
import uuid
import zipfile

import boto3
import fsspec
import polars as pl
import pytest
from moto.server import create_backend_app
from werkzeug.serving import make_server

import rennet
from helpers import encode, picture, read_files, run, tinted_files, write_files
from rennet import RennetError
from rennet.archive.listing import list_archive
from rennet.archive.opening import open_archive
from rennet.project.locations import Url, locate
from rennet.project.paths import Project
from rennet.stages import ingest, survey


class Server:
    """moto, behind a front that logs each download and can answer with an error instead."""

    def __init__(self):
        self._moto = create_backend_app("s3")
        self.downloads, self.refuse = [], lambda key, query: None

    def __call__(self, request, respond):
        key = request["PATH_INFO"][1:].partition("/")[2]
        if request["REQUEST_METHOD"] == "GET":
            if refusal := self.refuse(key, request["QUERY_STRING"]):
                respond(refusal[0], [])
                return [f"<Error><Code>{refusal[1]}</Code><Message>No</Message></Error>".encode()]
            if key:
                self.downloads.append((key, request.get("HTTP_RANGE")))
        return self._moto(request, respond)

    def bucket(self, files):
        self.client.create_bucket(Bucket=(name := uuid.uuid4().hex))
        for key, data in files.items():
            self.client.put_object(Bucket=name, Key=key, Body=data)
        return f"s3://{name}"


@pytest.fixture
def s3(monkeypatch):
    server = Server()
    http = make_server("127.0.0.1", 0, server, threaded=True)
    threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "FSSPEC_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{http.server_port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("fsspec.config.conf", {})
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    server.client = boto3.Session().client("s3")
    yield server
    http.shutdown()
    http.server_close()


def listed(url):
    with open_archive(locate(url)) as archive:
        return list_archive(archive)


def md5s(files):
    return {path: hashlib.md5(data).hexdigest() for path, data in files.items()}


def md5s_at(url):
    return dict(listed(url)["path", "md5"].iter_rows())


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as writer:
        for path, data in files.items():
            writer.writestr(path, data)
    return buffer.getvalue()


def tarred(files, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as tar:
        for path, data in files.items():
            (header := tarfile.TarInfo(path)).size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def as_parquet(files):
    images = [{"bytes": data, "path": path} for path, data in files.items()]
    pl.DataFrame({"image": images}).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def test_every_page_is_listed_and_only_changed_files_are_downloaded_again(s3):
    # A page holds 1,000 keys. Empty files take no download, which keeps this quick.
    files = {f"c{n % 7}/{n}": b"" if n % 50 else str(n).encode() for n in range(1_050)}
    bucket = s3.bucket({f"set/{path}": data for path, data in files.items()} | {"set2/x": b"1"})
    assert md5s_at(f"{bucket}/set") == md5s(files)
    s3.downloads.clear()
    assert md5s_at(f"{bucket}/set/") == md5s(files) and not s3.downloads
    s3.client.put_object(Bucket=bucket[5:], Key="set/c1/50", Body=b"51")
    assert md5s_at(f"{bucket}/set") == md5s(files | {"c1/50": b"51"})
    assert [key for key, _ in s3.downloads] == ["set/c1/50"]

    s3.refuse = lambda _, query: "continuation" in query and ("500 Error", "InternalError")
    with pytest.raises(RennetError, match="could not be read"):
        listed(f"{bucket}/set")


def test_odd_keys_are_read_and_folder_markers_are_no_files(s3):
    files = {"é/a b+c%20#?[1]*.jpg": b"1", "a/b": b"2", "a/b/c": b"3"}
    markers = {"set": b"", "set/": b"", "set/a/": b"", "set/d//e": b"4"}
    bucket = s3.bucket({f"set/{path}": data for path, data in files.items()} | markers)
    assert md5s_at(f"{bucket}/set") == md5s(files | {"d/e": b"4"})
    assert md5s_at(s3.bucket(files)) == md5s(files)


def test_a_key_that_leads_outside_is_never_read():
    memory = fsspec.filesystem("memory")
    memory.pipe({f"/{(top := uuid.uuid4().hex)}/a/../../x": b"1", f"/{top}/a/y": b"2"})
    problems = dict(listed(f"memory://{top}")["path", "problem"].iter_rows())
    assert problems == {"a/../../x": "its path leads out of the archive", "a/y": None}


def test_a_zip_is_listed_again_from_its_directory_alone(s3):
    files = {f"a/{n:02}": random.Random(n).randbytes(100_000) for n in range(30)}
    url = s3.bucket({"x.zip": (data := zipped(files))}) + "/x.zip"
    assert md5s_at(url) == md5s(files) and len(s3.downloads) < 15
    s3.downloads.clear()
    assert md5s_at(url) == md5s(files)
    starts = [int(span.removeprefix("bytes=").partition("-")[0]) for _, span in s3.downloads]
    assert min(starts) > len(data) - 10_000


@pytest.mark.parametrize(
    ("name", "pack"),
    [("x.tar", tarred), ("x.tgz", lambda files: tarred(files, "w:gz")), ("x.parquet", as_parquet)],
)
def test_a_container_outlasts_a_failure_half_way_and_is_downloaded_once(s3, name, pack):
    files = {f"{n}.jpg": random.Random(n).randbytes(400_000) for n in range(8)}
    url = s3.bucket({name: pack(files)}) + f"/{name}"
    s3.refuse = lambda key, _: key and len(s3.downloads) > 1 and ("500 Error", "InternalError")
    with pytest.raises(RennetError, match="Check the network"):
        listed(url)
    s3.refuse = lambda *_: None
    found = md5s_at(url)
    assert {md5 for path, md5 in found.items() if path.endswith("jpg")} == {*md5s(files).values()}
    s3.downloads.clear()
    assert md5s_at(url) == found and not s3.downloads


def test_a_remote_file_seeks_and_reads_as_one_in_memory_does(s3):
    chance = random.Random(0)
    local = io.BytesIO(data := chance.randbytes(700_000))
    with open_archive(locate(s3.bucket({"a": data}))) as archive, archive.open("a") as remote:
        for _ in range(60):
            moves = (chance.randrange(800_000), 0), (chance.randrange(99_000), 1), (-9, 2), (0, 1)
            move, size = chance.choice(moves), chance.choice([0, 1, 512, 70_000, 200_000, -1])
            assert remote.seek(*move) == local.seek(*move)
            assert remote.read(size) == local.read(size) and remote.tell() == local.tell()


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        (("500 Error", "InternalError"), "Check the network"),
        (("403 Forbidden", "AccessDenied"), "AWS_ACCESS_KEY_ID"),
        (("404 Not Found", "NoSuchKey"), "was not found"),
    ],
)
@pytest.mark.parametrize("name", ["", "x.zip"])
def test_a_failed_download_stops_the_run_and_is_not_remembered(s3, refusal, message, name):
    files = {"a/1": bytes(200_000), "a/2": b"2"}
    url = s3.bucket({name: zipped(files)} if name else files) + f"/{name}"
    with open_archive(locate(url)) as archive, pytest.raises(RennetError, match=message):
        s3.refuse = lambda key, _: key and refusal
        list_archive(archive)
    s3.refuse = lambda *_: None
    assert md5s_at(url) == md5s(files)


def test_each_thing_that_is_missing_has_its_fix(s3, monkeypatch, tmp_path):
    def refusal(url):
        with pytest.raises(RennetError) as caught:
            rennet.init(tmp_path / "project", url)
        assert not (tmp_path / "project").exists()
        return str(caught.value)

    bucket = s3.bucket({"a/1": b"1"})
    assert "Check the bucket and the path" in refusal("s3://no-such-bucket")
    assert "Check the bucket and the path" in refusal(f"{bucket}/b")
    assert "no driver for s4://" in refusal("s4://bucket")
    with monkeypatch.context() as patch, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "Check the network" in refusal(bucket)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "")
        assert "AWS_SECRET_ACCESS_KEY; for a public bucket" in refusal(bucket)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.setattr(sys.modules["fsspec.registry"], "registry", {})
    assert "pip install s3fs" in refusal(bucket)


@pytest.mark.parametrize(
    "url",
    [
        "s3://name:hunter2@bucket/set",
        "s3://name:hunter2/+x@bucket/set",
        "ftp://name:hunter2@127.0.0.1/set",
        "simplecache::ftp://:hunter2@127.0.0.1/set",
        "https://hunter2@127.0.0.1/x.zip",
        "https://127.0.0.1/x.zip?a=1&X-Amz-Signature=hunter2",
    ],
)
def test_a_secret_in_a_url_is_refused_and_not_repeated(s3, tmp_path, url):
    with pytest.raises(RennetError, match="password or a token") as caught:
        rennet.init(tmp_path / "project", url)
    assert "hunter2" not in str(caught.value) and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:8000/a@2x.zip",
        "abfs://container@account/set",
        "hf://datasets/name/set@main",
        "s3://bucket/12:30/a@2x",
    ],
)
def test_an_at_sign_alone_is_no_secret(url):
    assert locate(url) == Url(url)


def test_a_project_snapshots_a_bucket(s3, tmp_path):
    url = s3.bucket(files := tinted_files(2))
    run(tmp_path, "rennet", "init", "project", "--archive", url)
    project = Project(tmp_path / "project")
    assert project.params.archive == url
    survey.run(project)
    ingest.run(project)
    rennet.restore(tmp_path / "back", project=project.root)
    assert read_files(tmp_path / "back") == files
    rennet.upgrade(project.root)


def test_dupes_and_leaks_find_in_a_bucket_what_they_find_in_a_folder(s3, tmp_path):
    train = {f"a/{n}.jpg": encode(picture(n)) for n in range(3)}
    test = {"a/new.jpg": encode(picture(9)), "a/old.jpg": train["a/1.jpg"]}
    files = {f"train/{path}": data for path, data in train.items()}
    files |= {f"train2/{path}": data for path, data in test.items()}
    url, folder = s3.bucket(files), write_files(tmp_path / "in", files)
    table = rennet.find_duplicates(url, method="hash", keep_to=tmp_path / "kept", link=True)
    assert table.equals(rennet.find_duplicates(folder, method="hash"))
    assert read_files(tmp_path / "kept").keys() == files.keys() - {"train2/a/old.jpg"}
    words = "leaks", f"{url}/train", f"{url}/train2", "--out", "x.csv", "--method", "hash"
    assert "exact copy in train: 1." in run(tmp_path, "rennet", *words, status=1)
    with pytest.raises(RennetError, match="overlap"):
        rennet.find_leaks(url, f"{url}/train2")
