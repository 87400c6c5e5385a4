"""What is particular to one filesystem: HTTP, the block cache, schemes and local links."""

import os
import socket
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from systems import needs_links

import tapeflow as tf
from tapeflow._src.io.gfile import replace

gfile, errors = tf.io.gfile, tf.errors
CONTENT = np.random.default_rng(0).bytes(100_000)
BLOCK = 16_384


@pytest.fixture
def address(web, tmp_path):
    """A file on the server, read in small blocks of which two are kept."""
    (tmp_path / "é f").write_bytes(CONTENT)
    gfile.set_read_cache(BLOCK, 2 * BLOCK)
    yield f"{web.url}/é f"
    gfile.set_read_cache()


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_reading_over_http(web, address, tmp_path, knows_ranges):
    web.knows_ranges = knows_ranges
    (tmp_path / "empty").touch()
    assert gfile.stat(address) == (len(CONTENT), 5 * 10**9, False)
    assert not gfile.exists(f"{web.url}/missing")
    with gfile.GFile(address, "rb") as file, gfile.GFile(f"{web.url}/empty") as empty:
        file.seek(70_000)
        assert file.read(20_000) == CONTENT[70_000:90_000]
        assert (empty.size(), empty.read()) == (0, "")
    gfile.copy(address, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == CONTENT


def test_the_cache_keeps_the_last_blocks_up_to_its_limit(web, address):
    with gfile.GFile(address, "rb") as file:
        for block in (1, 3, 1, 3, 5, 3, 1):
            file.seek(block * BLOCK)
            assert file.read(10) == CONTENT[block * BLOCK :][:10]
    assert web.starts[1:] == [BLOCK, 3 * BLOCK, 5 * BLOCK, BLOCK]


@pytest.mark.parametrize("fault", [500, 503, "cut", "other part"])
def test_a_failed_fetch_is_not_kept(web, address, fault):
    with gfile.GFile(address, "rb") as file:
        file.seek(BLOCK)
        web.faults.append(fault)
        with pytest.raises(errors.UnavailableError):
            file.read(10)
        file.seek(0)
        assert file.read() == CONTENT


def test_a_file_that_changes_is_not_read_as_a_mixture(address, tmp_path):
    with gfile.GFile(address, "rb") as file:
        file.read(10)
        (tmp_path / "é f").write_bytes(CONTENT[::-1])
        with pytest.raises(errors.FailedPreconditionError, match="has changed"):
            file.read()


def test_a_download_that_is_cut_short_leaves_no_copy(web, address, ram):
    web.knows_ranges, web.faults = False, [None, "cut"]
    with pytest.raises(errors.UnavailableError, match="ended 50000 bytes early"):
        gfile.copy(address, f"{ram}/copy")
    assert gfile.listdir(ram) == []


def test_a_failing_server_is_not_taken_for_a_missing_file(web, address):
    for status, kind in ((500, errors.UnavailableError), (403, errors.PermissionDeniedError)):
        web.faults.append(status)
        with pytest.raises(kind, match=str(status)) as raised:
            gfile.exists(f"{web.url}/f?signature=hush")
        assert "hush" not in str(raised.value)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(errors.UnavailableError):
            gfile.exists(f"http://127.0.0.1:{deaf.getsockname()[1]}/f")


def test_http_only_reads(address):
    for function in (gfile.remove, gfile.listdir, lambda path: gfile.GFile(path, "w").write("x")):
        with pytest.raises(errors.UnimplementedError, match="only be read"):
            function(address)


def test_a_large_object_goes_in_parts_and_is_not_read_as_a_mixture(s3, s3_options):
    import s3fs

    gfile.register_filesystem("store", s3fs.S3FileSystem(**s3_options))
    path, content = f"{s3.replace('s3', 'store', 1)}/f", CONTENT * 200
    try:
        with gfile.GFile(path, "wb") as file:
            file.writelines([CONTENT] * 200)
        with gfile.GFile(path, "rb") as file:
            file.seek(16_700_000)
            assert file.read(200_000) == content[16_700_000:16_900_000]
            with gfile.GFile(path, "wb") as writer:
                writer.write(content[::-1][:5_000_000])
            file.seek(0)
            with pytest.raises(errors.OpError, match="no longer exists"):
                file.read(10)
    finally:
        gfile.register_filesystem("store", None)


def test_schemes(registered, ram, tmp_path):
    assert {"mine", "ram", "s3", "https"} <= set(gfile.get_registered_schemes())
    assert gfile.isdir(ram.replace("ram", "RAM", 1))
    assert gfile.join("ram://a", "b", "c") == "ram://a/b/c"
    with pytest.raises(errors.UnimplementedError, match="register_filesystem") as raised:
        gfile.exists("nothing://user:hush@place/f")
    assert "hush" not in str(raised.value)
    with pytest.raises(errors.UnimplementedError, match="copy and then remove"):
        gfile.rename(ram, tmp_path / "here")
    with pytest.raises(TypeError, match="AbstractFileSystem"):
        gfile.register_filesystem("other", "not one")


@needs_links
def test_local_links_are_not_followed(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "loop").symlink_to(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "kept")
    assert len(list(gfile.walk(tmp_path))) == 2
    gfile.rmtree(tmp_path / "link")
    assert gfile.listdir(tmp_path) == ["kept"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX files")
def test_overwriting_keeps_links_permissions_and_pipes(tmp_path):
    source, private, link, pipe = (tmp_path / name for name in ("new", "private", "link", "pipe"))
    source.write_text("new")
    private.touch(0o600)
    link.symlink_to(private)
    gfile.copy(source, link, overwrite=True)
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        gfile.copy(source, pipe, overwrite=True)
        assert reader.read() == "new"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400])
@pytest.mark.parametrize("prefix", ["", "local://"])
def test_a_private_file_is_private_while_it_is_rewritten(tmp_path, mode, prefix):
    def chunks():
        seen.extend(each.stat().st_mode & 0o077 & ~mode for each in tmp_path.iterdir())
        yield b"new"

    path, seen = tmp_path / "weights", []
    path.touch()
    path.chmod(mode)
    os.utime(path, (5, 5))
    replace(f"{prefix}{path}", chunks())
    assert (seen, path.stat().st_mode & 0o777, path.read_text()) == ([0, 0], mode, "new")
    assert path.stat().st_mtime > 5


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_what_is_made_of_private_files_is_private(tmp_path):
    module = tf.Module()
    module.weight = tf.Variable(1.0)

    def save():
        tf.saved_model.save(module, tmp_path)
        tf.train.Checkpoint(module=module).write(tmp_path / "ckpt")

    save()
    for each in tmp_path.iterdir():
        each.chmod(0o600)
    save()
    gfile.copy(tmp_path / "ckpt.index", tmp_path / "copy")
    assert [each.stat().st_mode & 0o777 for each in tmp_path.iterdir()] == [0o600] * 5


@pytest.mark.skipif(os.name == "nt" or os.getuid() != 0, reason="needs to give files away")
def test_a_rewritten_file_keeps_its_owner(tmp_path):
    path = tmp_path / "weights"
    path.touch()
    os.chown(path, 1234, 5678)
    tf.io.save_safetensors({"x": tf.ones([1])}, path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_file_urls_are_unescaped(tmp_path):
    names = ["a1 é.txt", "a[1] é.txt", "a%20.txt"]
    for name in names:
        (tmp_path / name).write_text(name, encoding="utf-8")
        url = (tmp_path / name).as_uri()
        for spelling in (url, url.replace("file://", "FILE://localhost")):
            with gfile.GFile(spelling) as file:
                assert file.read() == name
        assert gfile.glob(url.replace(".txt", ".*")) == [gfile.join(tmp_path.as_uri(), name)]
    for _ in range(2):
        tf.train.Checkpoint(v=tf.Variable(1.0)).write((tmp_path / "my ckpt").as_uri())
    assert len(list(tmp_path.glob("my ckpt.*"))) == 2


@needs_links
def test_a_registered_disk_does_not_follow_links(registered, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "f").touch()
    (tmp_path / "top" / "link").symlink_to(tmp_path / "kept")
    gfile.rmtree(registered)
    assert [*map(gfile.listdir, (tmp_path, tmp_path / "kept"))] == [["kept"], ["f"]]


def test_two_colons_chain_only_filesystems_that_lie_on_others(ram, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("f", "x")
    gfile.copy(f"zip://f::{tmp_path / 'a.zip'}", f"{ram}/a::b")
    assert gfile.listdir(ram) == ["a::b"]


def test_relative_paths_and_both_ways(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gfile.GFile(b"f", "w+") as file:
        file.write("abc")
        assert file.read() == "abc"
    with pytest.raises(errors.FailedPreconditionError, match="closed"):
        file.read()
    assert gfile.glob("*") == ["f"]
    assert not gfile.exists("")


def test_local_files_do_not_import_fsspec():
    program = (
        "import sys, tapeflow as tf; tf.io.gfile.listdir('.'); sys.exit('fsspec' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
