#include "executor/run.h"

#include <chrono>

#include "core/list.h"
#include "core/notes.h"

namespace tapeflow {
namespace {

// Work is counted in elements.
constexpr int64_t kWorkOfAStep = 128, kWorkBetweenBreaths = 1 << 15;

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool truth_of(const Array& x) {
  require(x.dtype == DType::kBool && x.size == 1, "a condition must be one bool, not ", x.dtype,
          x.shape);
  return *x.data<uint8_t>() != 0;
}

bool is_all_true(const Array& x) {
  require(x.dtype == DType::kBool, "a condition must be bool, not ", x.dtype);
  return std::memchr(x.at(0), 0, x.size) == nullptr;
}

struct Run {
  void spend(int64_t elements) {
    work += elements;
    if (work < kWorkBetweenBreaths) return;
    work = 0;
    host.breathe();
  }

  Host& host;
  std::vector<Timing>* const timings;
  int64_t work = 0;
};

// The registers of one program. A loop uses the same frame for each iteration.
class Frame {
 public:
  Frame(const Program& program, Run& run)
      : program_(program), run_(run), registers_(program.register_count) {}

  template <class Value>
  void give(size_t input, Value&& value) {
    store(program_.inputs[input], std::forward<Value>(value));
  }

  void execute() {
    run_.spend(kWorkOfAStep);
    for (const Step& step : program_.steps) {
      const int64_t start = run_.timings ? nanoseconds_now() : 0;
      try {
        execute(step);
      } catch (const StepError&) {
        throw;
      } catch (const PrimitiveError& error) {
        throw StepError(error, step.node);
      } catch (const Error& error) {
        throw StepError({error, "", {}}, step.node);
      }
      if (run_.timings) run_.timings->push_back({step.node, start, nanoseconds_now()});
    }
  }

  Array output(size_t i) { return take(program_.outputs[i]); }

 private:
  const Array& at(Source source) const {
    return source.is_constant() ? program_.constants[~source.place] : registers_[source.place];
  }
  Array take(Source source) {
    return source.is_last_use ? std::move(registers_[source.place]) : Array(at(source));
  }
  template <class Value>
  void store(int place, Value&& value) {
    if (place != kUnused) registers_[place] = std::forward<Value>(value);
  }
  bool is_expendable(Source source) const {
    return source.is_last_use && source.is_only_use && at(source).buffer.prepare_to_write();
  }
  void release_operands(const Step& step) {
    for (Source source : step.sources) {
      if (source.is_last_use) registers_[source.place].buffer = {};
    }
  }
  Arrays take_operands(const Step& step) {
    Arrays operands;
    operands.reserve(step.sources.size());
    for (Source source : step.sources) operands.push_back(take(source));
    return operands;
  }

  void execute(const Step& step) {
    switch (step.kind) {
      case Step::kPrimitive:
        return compute(step);
      case Step::kRead:
        return store(step.results[0], step.cell.read());
      case Step::kAssign:
        step.cell.assign(at(step.sources[0]), is_expendable(step.sources[0]), false);
        return release_operands(step);
      case Step::kUpdate:
        return update(step);
      case Step::kCall:
        return call(step, *step.programs[0], 0);
      case Step::kRemember:
        return remember(step);
      case Step::kCond:
        return call(step, *step.programs[truth_of(at(step.sources[0])) ? 0 : 1], 1);
      case Step::kWhile:
        return loop(step);
      case Step::kHostUnlessTrue:
        if (is_all_true(at(step.sources[0]))) return release_operands(step);
        [[fallthrough]];
      case Step::kHost:
        return call_host(step);
    }
  }

  void compute(const Step& step) {
    const Primitive& primitive = *step.primitive;
    Inputs inputs;
    Call call(inputs, step.attributes);
    int64_t elements = 0;
    for (Source source : step.sources) {
      if (inputs.size() < 64 && is_expendable(source))
        call.expendable |= uint64_t{1} << inputs.size();
      inputs.push_back(&at(source));
      elements += at(source).size;
    }
    try {
      primitive.infer(call);
      require(static_cast<size_t>(call.output_count()) == step.results.size(), "there are ",
              call.output_count(), " results, which is not the number that was traced");
      run_.spend(kWorkOfAStep + elements + call.out().size);
      primitive.compute(call);
    } catch (const Error& error) {
      throw PrimitiveError(error, primitive.name(), inputs);
    }
    release_operands(step);
    for (int i = 0; i < call.output_count(); ++i) store(step.results[i], std::move(call.out(i)));
  }

  void update(const Step& step) {
    Inputs inputs = {nullptr};
    for (Source source : step.sources) inputs.push_back(&at(source));
    run_.spend(kWorkOfAStep + (step.sources.empty() ? 0 : inputs.back()->size));
    Array updated;
    step.cell.update(*step.primitive, inputs, step.attributes,
                     step.results.empty() ? nullptr : &updated);
    release_operands(step);
    if (!step.results.empty()) store(step.results[0], std::move(updated));
  }

  void call(const Step& step, const Program& callee, size_t first_operand) {
    Frame frame(callee, run_);
    for (size_t i = first_operand; i < step.sources.size(); ++i)
      frame.give(i - first_operand, take(step.sources[i]));
    frame.execute();
    for (size_t i = 0; i < step.results.size(); ++i) store(step.results[i], frame.output(i));
  }

  void remember(const Step& step) {
    std::vector<uint64_t> stamps;
    stamps.reserve(step.sources.size());
    for (Source source : step.sources) {
      const Notes* notes = at(source).buffer.notes();
      if (!notes) return call(step, *step.programs[0], 0);
      stamps.push_back(notes->stamp);
    }
    std::unique_ptr<Memory::Entry> entry = step.memory->take();
    if (entry && entry->stamps == stamps) {
      release_operands(step);
      for (size_t i = 0; i < step.results.size(); ++i) store(step.results[i], entry->results[i]);
    } else {
      entry.reset(new Memory::Entry{std::move(stamps), {}});
      call(step, *step.programs[0], 0);
      for (int place : step.results)
        entry->results.push_back(place == kUnused ? Array() : registers_[place]);
    }
    step.memory->keep(std::move(entry));
  }

  void loop(const Step& step) {
    const size_t carried = step.attributes[0];
    Arrays values = take_operands(step);
    std::vector<List> collected(step.results.size() - carried);
    Frame test(*step.programs[0], run_), body(*step.programs[1], run_);
    for (int64_t round = 0;; ++round) {
      for (size_t i = 0; i < values.size(); ++i) test.give(i, values[i]);
      test.execute();
      if (!truth_of(test.output(0))) break;
      for (size_t i = 0; i < carried; ++i) body.give(i, std::move(values[i]));
      for (size_t i = carried; i < values.size(); ++i) body.give(i, values[i]);
      body.execute();
      for (size_t i = 0; i < carried; ++i) values[i] = body.output(i);
      for (size_t i = 0; i < collected.size(); ++i) {
        const Array item = body.output(carried + i);
        if (step.results[carried + i] != kUnused) collected[i].set(round, &item);
      }
    }
    for (size_t i = 0; i < carried; ++i) store(step.results[i], std::move(values[i]));
    for (size_t i = 0; i < collected.size(); ++i)
      store(step.results[carried + i], std::move(collected[i]).wrapped());
  }

  void call_host(const Step& step) {
    Arrays results = run_.host.call(step, take_operands(step));
    require(results.size() == step.results.size(), "a callback gave the wrong number of results");
    for (size_t i = 0; i < results.size(); ++i) store(step.results[i], std::move(results[i]));
  }

  const Program& program_;
  Run& run_;
  Arrays registers_;
};

}  // namespace

Arrays run(const Program& program, const Inputs& inputs, Host& host, std::vector<Timing>* timings) {
  if (static_cast<size_t>(inputs.size()) != program.inputs.size())
    fail(ErrorKind::kType, "the graph takes ", static_cast<int>(program.inputs.size()), " inputs");
  Run state{host, timings};
  Frame frame(program, state);
  for (int i = 0; i < inputs.size(); ++i) frame.give(i, *inputs[i]);
  frame.execute();
  Arrays outputs;
  outputs.reserve(program.outputs.size());
  for (size_t i = 0; i < program.outputs.size(); ++i) outputs.push_back(frame.output(i));
  return outputs;
}

}  // namespace tapeflow
