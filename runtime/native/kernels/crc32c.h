// Castagnoli's CRC, with which TensorFlow guards its checkpoints.
#pragma once

#include <cstdint>

namespace tapeflow {

// `before` is the checksum of all earlier bytes, or 0.
uint32_t crc32c(const unsigned char* bytes, int64_t count, uint32_t before);

}  // namespace tapeflow
