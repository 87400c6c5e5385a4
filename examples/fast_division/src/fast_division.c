/* Turns x / c, for a constant float c, into x * (1 / c). That is faster, but may differ in the last
 * bit, so tapeflow's own passes never do it. */
#include <string.h>

#include "tapeflow/optimizer.h"

static const char* optimize(void* state, const TapeflowGraph* graph) {
  (void)state;
  for (size_t i = 0; i < graph->node_count; ++i) {
    const TapeflowNode* node = graph->nodes[i];
    if (strcmp(node->op, "divide") != 0 || !node->inputs[1]->constant) continue;
    /* Constant folding runs again after a plugin, and computes the reciprocal. */
    const TapeflowValue* factors[] = {
        node->inputs[0],
        graph->add(graph, "reciprocal", 1, &node->inputs[1], 0, NULL),
    };
    graph->replace(graph, node->outputs[0], graph->add(graph, "multiply", 2, factors, 0, NULL));
  }
  return NULL;
}

const TapeflowOptimizer* tapeflow_optimizer(void) {
  static const TapeflowOptimizer optimizer = {
      .struct_size = sizeof optimizer,
      .abi_version = TAPEFLOW_ABI_VERSION,
      .name = "fast_division",
      .optimize = optimize,
  };
  return &optimizer;
}
