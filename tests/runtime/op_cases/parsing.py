import numpy as np
from conformance.cases._examples import EXAMPLES

from op_cases import case, floats, strings

DATA = strings([[b"\xff\xfe\x01\x02", b"abcd"], [b"\0\0\x80\x3f", b"~~~~"]])

case("EncodeBase64", input=DATA)
case("EncodeBase64", input=DATA, pad=True)
case("DecodeBase64", input=strings([b"__4BAg", b"fn5-fg==", b"YWI=", b""]))
for dtype in ("uint8", "int16", "float32"):
    case("DecodeRaw", bytes=DATA[1], out_type=dtype, little_endian=dtype != "int16")
case("DecodePaddedRaw", input_bytes=strings([b"a", b"abcdef"]), fixed_length=4, out_type="int16")

DEFAULTS = [np.zeros(0, np.int64), floats(1), strings(b"none")]
case(
    "DecodeCSV",
    records=strings([b"1, 2.5,a b", b'"-2",,"x,""y""\n"', b"3,4,"]),
    record_defaults=DEFAULTS,
)
case(
    "DecodeCSV",
    records=strings([[b'1;x;?;"a;z', b"2;;1e3;?;z"]]),
    record_defaults=DEFAULTS,
    field_delim=";",
    use_quote_delim=False,
    na_value="?",
    select_cols=[0, 2, 3],
)

FEATURES = {
    "sparse_keys": ["words"],
    "sparse_types": ["string"],
    "dense_keys": ["age", "point", "ids"],
    "dense_defaults": [np.zeros(0, np.int64), floats(2, 1), np.array(-1)],
    "dense_shapes": [[], [2, 1], [None, 2]],
}
RAGGED = {
    "ragged_keys": ["other"],
    "ragged_value_types": ["float32"],
    "ragged_split_types": ["int32"],
}
for serialized in (strings(EXAMPLES), strings([])):
    case("ParseExample", serialized=serialized, names=strings([]), **FEATURES)
for serialized in (strings(EXAMPLES), strings(EXAMPLES[0])):
    case(
        "ParseExampleV2",
        serialized=serialized,
        names=strings([]),
        num_sparse=1,
        **FEATURES,
        **RAGGED,
    )
case("ParseSingleExample", serialized=strings(EXAMPLES[0]), num_sparse=1, **FEATURES)
case("SerializeTensor", tensor=DATA)
case(
    "ParseTensor",
    serialized=strings(b'\x08\x03\x12\x04\x12\x02\x08\x01"\x04\x07\0\0\0'),
    out_type="int32",
)
