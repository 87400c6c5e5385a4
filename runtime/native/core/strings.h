// An element of a string array points at a counted, immutable text, and is zero for the empty one.
// So kernels that only move elements need know nothing of strings: `hold_texts` follows them.
#pragma once

#include <string_view>

#include "core/array.h"

namespace tapeflow {

// Gives the array a new buffer of empty strings.
void allocate_strings(Array& array);
// Makes the buffer keep alive the texts that were copied into it. Nothing writes to it afterwards.
void hold_texts(Array& array);

std::string_view text_at(const Array& array, int64_t i);
// Only for an empty element of an array that holds its texts, and that nobody else has yet.
void set_text(const Array& array, int64_t i, std::string_view text);

}  // namespace tapeflow
