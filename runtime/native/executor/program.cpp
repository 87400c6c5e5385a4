#include "executor/program.h"

namespace tapeflow {
namespace {

// Programs run, and are freed, by recursion.
constexpr int kDeepestProgram = 200;

void check_arity(const Step& step) {
  const size_t given = step.sources.size(), results = step.results.size();
  const auto takes = [&](size_t i, size_t inputs, size_t outputs) {
    return step.programs[i]->inputs.size() == inputs && step.programs[i]->outputs.size() == outputs;
  };
  const auto is_sound = [&] {
    switch (step.kind) {
      case Step::kPrimitive:
        return step.primitive != nullptr;
      case Step::kRead:
        return step.cell.value && results == 1;
      case Step::kAssign:
        return step.cell.value && given == 1 && results == 0;
      case Step::kUpdate:
        return step.cell.value && step.primitive && results <= 1;
      case Step::kCall:
      case Step::kRemember:
        return step.programs.size() == 1 && takes(0, given, results);
      case Step::kCond:
        return step.programs.size() == 2 && given > 0 && takes(0, given - 1, results) &&
               takes(1, given - 1, results);
      case Step::kWhile:
        return step.programs.size() == 2 && takes(0, given, 1) && takes(1, given, results) &&
               step.attributes.size() == 1 &&
               static_cast<uint64_t>(step.attributes[0]) <= std::min(given, results);
      case Step::kHost:
        return true;
      case Step::kHostUnlessTrue:
        return given > 0 && results == 0;
    }
    return false;
  };
  require(is_sound(), "a node of the graph has the wrong number of inputs, outputs or graphs");
}

}  // namespace

void Program::assign_registers() {
  std::vector<int> uses(inputs.size());
  const auto count_uses = [&](const std::vector<Source>& sources) {
    for (const Source& source : sources) {
      require(source.is_constant() ? static_cast<size_t>(~source.place) < constants.size()
                                   : static_cast<size_t>(source.place) < uses.size(),
              "a node of the graph uses a value before it is made");
      if (!source.is_constant()) ++uses[source.place];
    }
  };
  for (Step& step : steps) {
    check_arity(step);
    if (step.kind == Step::kRemember) step.memory = std::make_unique<Memory>();
    count_uses(step.sources);
    uses.resize(uses.size() + step.results.size());
    for (const auto& inner : step.programs) nesting = std::max(nesting, inner->nesting + 1);
  }
  count_uses(outputs);
  require(nesting <= kDeepestProgram, "graphs may be nested at most ", kDeepestProgram, " deep");

  std::vector<int> register_of, vacant;
  std::vector<const void*> last_user(uses.size());
  const auto place = [&](std::vector<int>& results) {
    for (int& result : results) {
      if (uses[register_of.size()] == 0) {
        result = kUnused;
      } else if (vacant.empty()) {
        result = register_count++;
      } else {
        result = vacant.back();
        vacant.pop_back();
      }
      register_of.push_back(result);
    }
  };
  const auto locate = [&](std::vector<Source>& sources) {
    for (Source& source : sources) {
      if (source.is_constant()) continue;
      source.is_only_use = std::exchange(last_user[source.place], &sources) != &sources;
      source.is_last_use = --uses[source.place] == 0;
      source.place = register_of[source.place];
      if (source.is_last_use) vacant.push_back(source.place);
    }
  };
  place(inputs);
  for (Step& step : steps) {
    locate(step.sources);
    place(step.results);
  }
  locate(outputs);
}

}  // namespace tapeflow
