"""The script of a code point: RE2 knows the scripts, and ICU has numbered them."""

import functools
from typing import Any

from tapeflow._src.base import dtypes
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.operators import elementwise
from tapeflow._src.ragged.tensor import MaybeRagged
from tapeflow._src.strings.kernels import library, mapped
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_INVALID, _UNKNOWN = -1, 103
# By ICU's UScriptCode, with a dash for each that no character has.
_NAMES = """
    Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret
    Devanagari Ethiopic Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana
    Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Ogham Old_Italic Oriya Runic
    Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid
    Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese
    Glagolitic Kharoshthi Syloti_Nagri New_Tai_Lue Tifinagh Old_Persian Balinese Batak - Brahmi
    Cham - - - - Egyptian_Hieroglyphs - - - Pahawh_Hmong Old_Hungarian - Javanese Kayah_Li - -
    Lepcha Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic Old_Permic Phags_Pa Phoenician
    Miao - - - - - - Vai - Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang
    Saurashtra SignWriting Sundanese - Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi
    Manichaean Inscriptional_Pahlavi Psalter_Pahlavi - Inscriptional_Parthian Samaritan Tai_Viet
    - - Bamum Lisu - Old_South_Arabian Bassa_Vah Duployan Elbasan Grantha - - Mende_Kikakui
    Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi - - Mro Nushu
    Sharada Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian
    Mahajani Ahom Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - -
    - Masaram_Gondi Soyombo Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin
    Hanifi_Rohingya Sogdian Old_Sogdian Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho
    Chorasmian Dives_Akuru Khitan_Small_Script Yezidi Cypro_Minoan Old_Uyghur Tangsa Toto
    Vithkuqi Kawi Nag_Mundari
"""
_CODES = {name: code for code, name in enumerate(_NAMES.split()) if name != "-"}


@functools.cache
def _scripts() -> Any:
    """A pattern with a group for each."""
    return library("re2").compile("|".join(rf"(\p{{{name}}})" for name in _CODES).encode())


@functools.lru_cache(1 << 14)
def _script_of(point: int) -> int:
    if not 0 <= point <= 0x10FFFF:
        return _INVALID
    match = _scripts().fullmatch(chr(point).encode(errors="ignore"))
    return [*_CODES.values()][match.lastindex - 1] if match else _UNKNOWN


def _rule(points: Value) -> Kind:
    require_dtype(points, dtypes.int32)
    return points.kind


@host_primitive("strings.script", _rule)
def _script(points: Array) -> Array:
    return mapped(_script_of, points)


@export("strings.unicode_script")
def unicode_script(input: MaybeRagged, name: str | None = None) -> MaybeRagged:
    """ICU's number for the script of each int32 code point, or -1 if it is none."""
    return elementwise(_script, maybe_ragged(input, dtypes.int32))
