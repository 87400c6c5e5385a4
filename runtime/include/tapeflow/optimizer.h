/* The interface of tapeflow's optimizer plugins. It is C99, and there is nothing to link against.
 *
 * A plugin is a shared library that defines tapeflow_optimizer(). Each struct starts with its size,
 * and later releases only add members at the end, so a plugin that was built once keeps loading.
 * Before using a member that is newer than the oldest tapeflow you support, ask TAPEFLOW_HAS. */
#ifndef TAPEFLOW_OPTIMIZER_H_
#define TAPEFLOW_OPTIMIZER_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TAPEFLOW_ABI_VERSION 1

#define TAPEFLOW_HAS(type, pointer, member) ((pointer)->struct_size > offsetof(type, member))

#ifdef _WIN32
#define TAPEFLOW_EXPORT __declspec(dllexport)
#else
#define TAPEFLOW_EXPORT __attribute__((visibility("default")))
#endif

typedef struct TapeflowNode TapeflowNode;
typedef struct TapeflowGraph TapeflowGraph;

/* A result of a node, or an input of the graph. Two pointers to one value are equal. */
typedef struct TapeflowValue {
  size_t struct_size;
  const TapeflowNode* node; /* For an input, a node whose op is "input". */
  const char* dtype;        /* Such as "float32". */
  int64_t rank;             /* -1 if unknown. */
  const int64_t* shape;     /* A size is -1 if unknown. */
  const void* constant;     /* The elements of a constant in row-major order, or NULL. */
} TapeflowValue;

struct TapeflowNode {
  size_t struct_size;
  const char* op; /* Such as "matmul". Leave alone those that you do not know. */
  const char* name;
  size_t input_count;
  const TapeflowValue* const* inputs;
  size_t attribute_count;
  const int64_t* attributes;
  size_t output_count;
  const TapeflowValue* const* outputs;
};

/* A function's graph, or a branch or a part of a loop within it. It stays as it is, and all that it
 * points to stays valid, until optimize returns. Then the edits take effect.
 *
 * Each edit is checked. After one that is invalid, all give NULL or do nothing, and the call of the
 * traced function raises an error that says why. So a plugin may pass results on unchecked. */
struct TapeflowGraph {
  size_t struct_size;
  const char* name;
  size_t node_count;
  const TapeflowNode* const* nodes; /* In program order. */
  size_t output_count;
  const TapeflowValue* const* outputs;

  /* Makes a node of a primitive op, and gives its first result. */
  const TapeflowValue* (*add)(const TapeflowGraph* graph, const char* op, size_t input_count,
                              const TapeflowValue* const* inputs, size_t attribute_count,
                              const int64_t* attributes);
  /* Makes a constant from a copy of the elements. */
  const TapeflowValue* (*constant)(const TapeflowGraph* graph, const char* dtype, size_t rank,
                                   const int64_t* shape, const void* elements);
  /* Makes the readers of a value read another of its dtype and shape, which may be computed from it
   * and from earlier values. Nodes that nothing needs any more are then removed. */
  void (*replace)(const TapeflowGraph* graph, const TapeflowValue* old_value,
                  const TapeflowValue* new_value);
};

/* The functions that give a string give NULL on success, or else a message in UTF-8, which tapeflow
 * copies at once. No two of them run at the same time. */
typedef struct TapeflowOptimizer {
  size_t struct_size;  /* sizeof(TapeflowOptimizer) */
  int64_t abi_version; /* TAPEFLOW_ABI_VERSION */
  const char* name;
  const char* (*optimize)(void* state, const TapeflowGraph* graph);
  /* Optional. It runs when the plugin is loaded, and may set the state, which starts as NULL. */
  const char* (*create)(void** state);
  /* Optional. It runs when the plugin is unregistered or Python exits, unless create failed. */
  void (*destroy)(void* state);
} TapeflowOptimizer;

/* The plugin defines this. */
TAPEFLOW_EXPORT const TapeflowOptimizer* tapeflow_optimizer(void);

#ifdef __cplusplus
}
#endif

#endif /* TAPEFLOW_OPTIMIZER_H_ */
