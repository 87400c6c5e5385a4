// Compiled once for each instruction set. The table is the only symbol that a copy defines, and it
// is a constant, so nothing here runs on a CPU that lacks the instructions.
#include "kernels/simd/depthwise.h"
#include "kernels/simd/dots.h"
#include "kernels/simd/fused.h"
#include "kernels/simd/half.h"
#include "kernels/simd/loops.h"
#include "kernels/simd/pooling.h"
#include "kernels/simd/product.h"
#include "kernels/simd/softmax.h"
#include "kernels/simd/transcendental.h"
#include "kernels/simd/trigonometric.h"
#include "kernels/simd/winograd.h"

namespace tapeflow {
namespace {

#define TAPEFLOW_LOOP(name, cost, ...) .name = __VA_ARGS__,

template <class T>
constexpr FloatKernels kFloatKernels = {
    // clang-format off
    TAPEFLOW_UNARY_VECTOR_FUNCTIONS(TAPEFLOW_LOOP)
    TAPEFLOW_BINARY_VECTOR_FUNCTIONS(TAPEFLOW_LOOP)
    .negative = unary_loop<T, negative<T>>,
    // clang-format on
    .abs = unary_loop<T, magnitude<T>>,
    .square = unary_loop<T, square<T>>,
    .relu = unary_loop<T, relu<T>>,
    .add = binary_loop<T, add<T>>,
    .subtract = binary_loop<T, subtract<T>>,
    .multiply = binary_loop<T, multiply<T>>,
    .divide = binary_loop<T, divide<T>>,
    .maximum = binary_loop<T, maximum<T>>,
    .minimum = binary_loop<T, minimum<T>>,
    .relu_gradient = binary_loop<T, relu_gradient<T>>,
    .tanh_gradient = binary_loop<T, tanh_gradient<T>>,
    .sigmoid_gradient = binary_loop<T, sigmoid_gradient<T>>,
    .equal = compare_loop<T, equal<T>>,
    .not_equal = compare_loop<T, not_equal<T>>,
    .less = compare_loop<T, less<T>>,
    .less_equal = compare_loop<T, less_equal<T>>,
    .sum = Sum<T>::kLoops,
    .product = Prod<T>::kLoops,
    .max = Max<T>::kLoops,
    .min = Min<T>::kLoops,
    .softmax = softmax_rows<T, false>,
    .log_softmax = softmax_rows<T, true>,
    .tiled_product = tiled_product<T>,
    .panel_width = kTileColumns<T>,
    .pack_panel = pack_panel<T>,
    .finish_rows = finish_rows<T>,
    .dot_product = dot_product<T>,
    .fused = fused_loop<T>,
    .fused_tile = kFusedVectors * kLanes<T>,
    .run_unary = run_unary<T, Exp, Tanh, Sigmoid, GeluTanh>,
    .channel_product = channel_product<T>,
    .depthwise = {kDepthwiseLoop<T, 3, 1>, kDepthwiseLoop<T, 3, 2>, kDepthwiseLoop<T, 5, 1>,
                  kDepthwiseLoop<T, 5, 2>, kDepthwiseLoop<T, 7, 1>, kDepthwiseLoop<T, 1, 1>},
    .max_pool = max_pool_run<T>,
    .max_unpool = max_unpool_run<T>,
    .transpose = transpose_loop<T>,
};

}  // namespace

namespace TAPEFLOW_ISA {
extern constinit const KernelTable table = {
    .float32 = kFloatKernels<float>,
    .float64 = kFloatKernels<double>,
    .float16_to_float32 = convert_loop<uint16_t, float, widen_float16>,
    .float32_to_float16 = convert_loop<float, uint16_t, narrow_to_float16>,
    .bfloat16_to_float32 = convert_loop<uint16_t, float, widen_bfloat16>,
    .float32_to_bfloat16 = convert_loop<float, uint16_t, narrow_to_bfloat16>,
    .winograd = winograd_block,
};
}  // namespace TAPEFLOW_ISA

}  // namespace tapeflow
