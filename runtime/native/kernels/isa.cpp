#include "kernels/isa.h"

#include "core/error.h"

#ifdef TAPEFLOW_HAS_avx2
#include <cpuid.h>
#endif

namespace tapeflow {

#define TAPEFLOW_DECLARE_ISA(isa) \
  namespace isa {                 \
  extern const KernelTable table; \
  }
TAPEFLOW_DECLARE_ISA(baseline)
TAPEFLOW_DECLARE_ISA(neon)
TAPEFLOW_DECLARE_ISA(avx2)
TAPEFLOW_DECLARE_ISA(avx512)
TAPEFLOW_DECLARE_ISA(avx512_on_avx2)

namespace {

bool always() { return true; }

#ifdef TAPEFLOW_HAS_avx2
// __builtin_cpu_supports would be shorter, but answers "no" to everything when linked by zig.
bool cpu_has(unsigned leaf7_features, unsigned saved_registers) {
  unsigned a, b, c, d;
  const unsigned leaf1_features = bit_OSXSAVE | bit_AVX | bit_FMA;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & leaf1_features) != leaf1_features) return false;
  asm("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & saved_registers) != saved_registers) return false;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & leaf7_features) == leaf7_features;
}

bool has_avx2() { return cpu_has(bit_AVX2, 0x06); }
bool has_avx512() {
  return cpu_has(bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL, 0xe6);
}
#endif

struct Isa {
  const char* name;
  const KernelTable* table;
  bool (*is_supported)();
  bool is_automatic = true;
};

constexpr Isa kIsas[] = {
    {"baseline", &baseline::table, always},
#ifdef TAPEFLOW_HAS_neon
    {"neon", &neon::table, always},
#endif
#ifdef TAPEFLOW_HAS_avx2
    {"avx2", &avx2::table, has_avx2},
    {"avx512", &avx512::table, has_avx512},
#endif
#ifdef TAPEFLOW_HAS_avx512_on_avx2
    {"avx512_on_avx2", &avx512_on_avx2::table, has_avx2, false},
#endif
};

const Isa* selected = &kIsas[0];

}  // namespace

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (const Isa& isa : kIsas) {
    if (isa.is_supported()) names.emplace_back(isa.name);
  }
  return names;
}

void select_isa(const std::string& cap) {
  const Isa* widest = nullptr;
  std::string known;
  bool found = cap.empty();
  for (const Isa& isa : kIsas) {
    const bool is_cap = cap == isa.name;
    if ((isa.is_automatic || is_cap) && isa.is_supported()) widest = &isa;
    if (isa.is_automatic) known += (known.empty() ? "" : ", ") + std::string(isa.name);
    found |= is_cap;
    if (is_cap) break;
  }
  if (!found)
    fail(ErrorKind::kValue, "TAPEFLOW_ISA is '", cap, "'; unset it or use one of: ", known);
  selected = widest;
}

const char* selected_isa() { return selected->name; }
const KernelTable& kernels() { return *selected->table; }

}  // namespace tapeflow
