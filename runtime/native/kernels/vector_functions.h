// The elementwise primitives that take only floats and have a loop for each instruction set. A line
// here makes the primitive, its entry in the kernel table, its shape rule and its fusion.
//
// A line has the name, the rough work for one element (an addition is 1), and the loop for a float
// type T, which only kernels/simd/table.cpp reads.
#pragma once

#define TAPEFLOW_UNARY_VECTOR_FUNCTIONS(X)       \
  X(reciprocal, 2, unary_loop<T, reciprocal<T>>) \
  X(sqrt, 2, unary_loop<T, square_root<T>>)      \
  X(rsqrt, 3, unary_loop<T, inverse_root<T>>)    \
  X(exp, 4, batch_loop<T, Exp>)                  \
  X(log, 6, unary_loop<T, logarithm<T>>)         \
  X(tanh, 5, batch_loop<T, Tanh>)                \
  X(sigmoid, 5, batch_loop<T, Sigmoid>)          \
  X(sin, 6, batch_loop<T, Sin>)                  \
  X(cos, 6, batch_loop<T, Cos>)                  \
  X(tan, 7, batch_loop<T, Tan>)                  \
  X(asin, 9, batch_loop<T, Asin>)                \
  X(acos, 9, batch_loop<T, Acos>)                \
  X(atan, 7, batch_loop<T, Atan>)                \
  X(erf, 12, error_function_loop<T, false>)      \
  X(erfc, 12, error_function_loop<T, true>)      \
  X(gelu_tanh, 7, batch_loop<T, GeluTanh>)       \
  X(silu, 5, batch_loop<T, Silu>)                \
  X(fused_swish, 5, batch_loop<T, Swish>)        \
  X(softsign, 2, batch_loop<T, Softsign>)        \
  X(elu, 5, batch_loop<T, Elu>)

#define TAPEFLOW_BINARY_VECTOR_FUNCTIONS(X) \
  X(atan2, 8, batch_pair_loop<T, Atan2>)    \
  X(gelu_tanh_gradient, 8, batch_pair_loop<T, GeluTanhGradient>)
