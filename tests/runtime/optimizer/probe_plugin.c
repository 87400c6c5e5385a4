/* A plugin whose fault the variable PROBE_FAULT chooses. It logs its calls to the file PROBE_LOG.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tapeflow/optimizer.h"

static int has(const char* fault) { return strcmp(getenv("PROBE_FAULT"), fault) == 0; }

static void note(const char* event, const void* state) {
  FILE* log = fopen(getenv("PROBE_LOG"), "a");
  fprintf(log, "%s:%s\n", event, state ? (const char*)state : "null");
  fclose(log);
}

static const char* create(void** state) {
  note("create", *state);
  *state = "mine";
  return has("create fails") ? "out of luck" : NULL;
}

static void destroy(void* state) { note("destroy", state); }

/* Turns the function x * c, for a vector c of two elements, into x + (c backwards). */
static const char* optimize(void* state, const TapeflowGraph* graph) {
  note("optimize", state);
  if (has("optimize fails")) return "caf\xc3\xa9 closed";
  const TapeflowValue* product = graph->outputs[0];
  const TapeflowNode* node = product->node;
  const TapeflowValue *x = node->inputs[0], *c = node->inputs[1];
  if (!TAPEFLOW_HAS(TapeflowGraph, graph, replace) || graph->struct_size != sizeof *graph ||
      node->struct_size != sizeof *node || c->struct_size != sizeof *c)
    return "the structs differ from the header's";
  if (graph->node_count != 2 || graph->nodes[1] != node || node->outputs[0] != product ||
      strcmp(node->op, "multiply") != 0 || strcmp(x->node->op, "input") != 0 || x->constant ||
      x->rank != 2 || x->shape[0] != -1 || x->shape[1] != 2)
    return "this is not the graph that was traced";

  const size_t width = strcmp(c->dtype, "bfloat16") == 0 ? 2 : 4;
  char backwards[8];
  memcpy(backwards, (const char*)c->constant + width, width);
  memcpy(backwards + width, c->constant, width);
  const int64_t size = has("negative size") ? -2 : 2;
  const TapeflowValue* terms[] = {
      has("stray pointer") ? (const TapeflowValue*)node : x,
      graph->constant(graph, has("unknown dtype") ? "float8" : c->dtype, 1, &size,
                      has("no elements") ? NULL : backwards),
  };
  const char* op = has("unknown op") ? "plus" : has("wrong dtype") ? "less" : "add";
  graph->replace(graph, product,
                 graph->add(graph, op, 2, has("no inputs") ? NULL : terms, 0, NULL));
  return NULL;
}

const TapeflowOptimizer* tapeflow_optimizer(void) {
  static TapeflowOptimizer optimizer;
  optimizer = (TapeflowOptimizer){
      .struct_size = has("short struct")  ? offsetof(TapeflowOptimizer, create)
                     : has("long struct") ? sizeof optimizer + 64
                     : has("no size")     ? 0
                                          : sizeof optimizer,
      .abi_version = TAPEFLOW_ABI_VERSION + has("newer"),
      .name = has("no name") ? NULL : "probe",
      .optimize = has("no optimize") ? NULL : optimize,
      .create = create,
      .destroy = destroy,
  };
  return has("no struct") ? NULL : &optimizer;
}
