#include "kernels/crc32c.h"

#include <array>
#include <cstring>
#include <string_view>

#include "kernels/isa.h"

namespace tapeflow {
namespace {

// Row k has the effect of a byte that is followed by k zeros.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables = {};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t state = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ (state & 1 ? 0x82f63b78 : 0);
      table[byte] = state;
    }
  }
  return tables;
}();

uint64_t crc_by_tables(uint64_t state, uint64_t word) {
  uint32_t next = 0;
  for (int k = 0; k < 8; ++k) next ^= kCrcTables[7 - k][((word ^ state) >> (8 * k)) & 0xff];
  return next;
}

template <class Step>
uint32_t crc_with(Step step, const unsigned char* bytes, int64_t count, uint64_t state) {
  for (; count >= 8; bytes += 8, count -= 8) {
    uint64_t word;
    std::memcpy(&word, bytes, 8);
    state = step(state, word);
  }
  for (; count > 0; ++bytes, --count) state = (state >> 8) ^ kCrcTables[0][(state ^ *bytes) & 0xff];
  return static_cast<uint32_t>(state);
}

}  // namespace

uint32_t crc32c(const unsigned char* bytes, int64_t count, uint32_t before) {
#ifdef __x86_64__
  const auto by_instruction = [](uint64_t state, uint64_t word) {
    asm("crc32q %1, %0" : "+r"(state) : "r"(word));
    return state;
  };
  // Every CPU with AVX2 has it.
  if (std::string_view(selected_isa()) != "baseline")
    return ~crc_with(by_instruction, bytes, count, ~before);
#endif
  return ~crc_with(crc_by_tables, bytes, count, ~before);
}

}  // namespace tapeflow
