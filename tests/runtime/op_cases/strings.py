import numpy as np

from op_cases import case, floats, strings

TEXT = strings([[b" The  Cat\t", "Éa ßİ".encode()], [b"", b"a\x00\xffB,c"]])
LINES = strings([b" a  b c ", b"", b"a,b;;c,", "né ☃".encode(), b"x"])
BROKEN = strings([b"a\xe2\x98b\x01", "é☃𝄞".encode(), b"", b"\xf0\x9d\xff\xed\xa0\x80\xc3"])
SPLITS = np.array([0, 3, 3, 4])


def int32(values):
    return np.array(values, np.int32)


case("StringLower StringUpper StringStrip StringLength", input=TEXT)
case("StringLower StringUpper", input=TEXT[0], encoding="utf-8")
case("StringLength", input=BROKEN, unit="UTF8_CHAR")
case("Substr", input=LINES[2:], pos=int32([1, -3, 1]), len=int32([3, 9, 1]))
case("Substr", input=LINES[2:], pos=int32(-1), len=int32(-1))
case("Substr", input=LINES[2:4], pos=int32([[1], [-2]]), len=int32([[2], [5]]), unit="UTF8_CHAR")
case("RegexFullMatch", input=LINES, pattern=strings(rb"[\pL ]+\S?"))
case("StaticRegexFullMatch", input=TEXT, pattern=r"(?i).*cat\s|")
case("RegexReplace", input=LINES, pattern=strings(rb"(\w)(,)?"), rewrite=strings(rb"<\2\\\1\0>"))
for pattern in ("a*", "", r"\b", "^.|$", r"""[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']""", "[^a]"):
    case("StaticRegexReplace", input=LINES, pattern=pattern, rewrite="-")
    case("StaticRegexReplace", input=LINES, pattern=pattern, rewrite="", replace_global=False)

case("StringJoin", inputs=[TEXT, strings(b"!"), TEXT], separator="é")
for axes in (0, [-1], [0, 1], [1, 0], np.zeros(0)):
    case("ReduceJoin", inputs=TEXT, reduction_indices=int32(axes), separator="-")
case("ReduceJoin", inputs=TEXT[:0], reduction_indices=int32(0), keep_dims=True)
case(
    "UnsortedSegmentJoin",
    inputs=TEXT,
    segment_ids=int32([2, 2]),
    num_segments=int32(3),
    separator="-",
)

case("StringSplit", input=LINES, delimiter=strings(b",; "))
case("StringSplit", input=LINES, delimiter=strings(b","), skip_empty=False)
case("StringSplit", input=LINES, delimiter=strings(b""))
for sep in (b"", b",", b"  "):
    for most in (-1, 0, 1, 3):
        case("StringSplitV2", input=LINES, sep=strings(sep), maxsplit=most)
case("StringSplitV2", input=LINES[:0], sep=strings(b""))
for widths, padding, keeps in (
    ([1, 2], 0, False),
    ([3], -1, False),
    ([5, 4], 1, True),
    ([2], 4, True),
):
    case(
        "StringNGrams",
        data=strings([b"a", b"b", b"c", b"d"]),
        data_splits=SPLITS,
        separator=" ",
        ngram_widths=widths,
        left_pad="<",
        right_pad=">",
        pad_width=padding,
        preserve_short_sequences=keeps,
    )

case("StringToNumber", string_tensor=strings([b" 1.5 ", b"-2e3", b"inf", b"0x1A", b"+.5", b"1e60"]))
case("StringToNumber", string_tensor=strings([b"-9223372036854775808", b" 07 "]), out_type="int64")
NUMBERS = np.array([3.14159, -1e-7, 1e20, 0.5, np.inf, np.nan, 100], np.float32)
case("AsString", input=NUMBERS)
case("AsString", input=NUMBERS.astype(np.float64), precision=2, width=8, fill="0")
case("AsString", input=NUMBERS, scientific=True, precision=1)
case("AsString", input=NUMBERS, shortest=True)
case("AsString", input=np.array([-(2**63), 7]), width=3)
case("AsString", input=np.array([True, False]))
case("AsString", input=LINES)
case(
    "StringFormat",
    inputs=[np.arange(20).reshape(2, 10), LINES[2:3], floats()],
    template="%s, %s: %s",
)

KEYS = strings([b"x" * size + b"\xfe" for size in (0, 3, 7, 15, 16, 31, 40, 64, 200)] + [b""])
case("StringToHashBucket", string_tensor=KEYS, num_buckets=2**63 - 1)
case("StringToHashBucketFast", input=KEYS, num_buckets=2**63 - 1)
case("StringToHashBucketStrong", input=KEYS, num_buckets=2**63 - 1, key=[133, 2**62])

for errors in ("replace", "ignore"):
    decoding = {"input": BROKEN, "input_encoding": "UTF-8", "errors": errors}
    case("UnicodeDecode UnicodeDecodeWithOffsets", **decoding, replace_control_characters=True)
    case("UnicodeTranscode", **decoding, output_encoding="UTF-16-BE", replacement_char=63)
    points = int32([0x2603, -1, 0xD800, 0xFFFF])
    case(
        "UnicodeEncode",
        input_values=points,
        input_splits=SPLITS,
        output_encoding="UTF-8",
        errors=errors,
    )
case("UnicodeScript", input=int32([-1, 0x110000, 0xD800, *range(0, 0x2E00, 61), 0x10300]))
WIDE = strings([b"\xff\xfea\x00", b"\xfe\xff\x00a", b"\x00a\xd8\x34\xdd\x1e"])
case("UnicodeDecodeWithOffsets", input=WIDE, input_encoding="UTF-16")
case("UnicodeTranscode", input=BROKEN, input_encoding="latin1", output_encoding="UTF-32-BE")
