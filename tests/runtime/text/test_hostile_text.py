"""Patterns, records and options that are damaged, or meant to do harm."""

import contextlib
import csv
import io
import random
import subprocess
import sys

import pytest
from conformance.cases._examples import EXAMPLES

import tapeflow as tf
from tapeflow._src.strings import patterns

INVALID = tf.errors.InvalidArgumentError


def test_a_pattern_does_not_backtrack():
    text = "a" * 100 + "!"
    assert not tf.strings.regex_full_match(text, "(a+)+")
    assert tf.strings.regex_replace(text, "(a|aa)+$", "").numpy() == text.encode()


def test_the_sets_that_python_matches_mean_the_same_to_re2():
    draw, text, plain = random.Random(0), bytes(range(1, 128)) + "é☃".encode(), 0
    for _ in range(3000):
        pattern = b"[%s]" % bytes(draw.choices(b"\\\\--^[]&|~:adZ0 .", k=draw.randint(1, 5)))
        if patterns._PLAIN_SET.fullmatch(pattern):
            found = set()
            for each in (pattern, b"(?:%s)" % pattern):
                try:
                    found.add(tf.strings.regex_replace(text, each, "#").numpy())
                except INVALID:
                    found.add(None)
            assert len(found) == 1, pattern
            plain += 1
    assert plain > 500


def test_only_patterns_and_hashes_need_the_extra():
    program = """
import sys
sys.modules["re2"] = sys.modules["farmhash"] = None
import tapeflow as tf
print(tf.strings.split(tf.strings.regex_replace("a, b!", r"[!,\\.]", "")).numpy())
tf.strings.to_hash_bucket_fast("a", 2)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "[b'a' b'b']\n"
    assert "pip install 'tapeflow[text]'" in result.stderr


def test_damaged_examples_are_read_or_refused():
    features = {
        "age": tf.io.FixedLenFeature([], tf.int64, 0),
        "point": tf.io.VarLenFeature(tf.float32),
        "words": tf.io.RaggedFeature(tf.string),
    }
    draw, read = random.Random(0), 0
    for _ in range(400):
        data = bytearray(draw.choice(EXAMPLES))
        start = draw.randrange(len(data))
        data[start : start + draw.choice([1, 1, 1, 99])] = draw.randbytes(1)
        with contextlib.suppress(INVALID):
            read += len(tf.io.parse_single_example(bytes(data), features)) == 3
    assert 50 < read < 350


def test_what_python_writes_as_csv_is_read_back():
    draw = random.Random(0)
    for _ in range(100):
        fields = ["".join(draw.choices('a,"\r\n é', k=draw.randint(0, 4))) for _ in range(3)]
        csv.writer(line := io.StringIO()).writerow(fields)
        columns = tf.io.decode_csv(line.getvalue(), [""] * 3)
        assert [each.numpy().decode() for each in columns] == fields


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: tf.strings.ngrams(["a"], 10**9, pad_values="_"), "from 1 to 1024"),
        (lambda: tf.as_string(1.0, width=10**9), "at most 1024"),
        (lambda: tf.as_string(1.0, fill="(a)"), "fill must be"),
        (lambda: tf.strings.unicode_decode("a", "punycode"), "not supported"),
        (lambda: tf.strings.unicode_decode("a", "no such"), "unknown encoding"),
        (lambda: tf.strings.regex_replace("a", "a", r"\1"), "group's number"),
        (lambda: tf.strings.to_number("9" * 5000, tf.int64), "not a valid int64"),
        (lambda: tf.io.decode_csv(["1", "x"], [0]), "in record 1, b'x' is not a valid int32"),
        (lambda: tf.sparse.to_dense(tf.SparseTensor([[0, 0]], [1], [2**40] * 2)), "too many"),
        (lambda: tf.sparse.to_dense(tf.SparseTensor([[-1]], [1], [2])), "outside the shape"),
    ],
)
def test_limits_are_stated(call, reason):
    with pytest.raises(INVALID, match=reason):
        call()
