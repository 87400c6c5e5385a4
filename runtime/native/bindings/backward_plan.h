// The order of a backward pass, and the sums that it fills.
#pragma once

#include <algorithm>

#include "bindings/dispatch.h"
#include "bindings/tape.h"

namespace tapeflow {

// The gradients that have reached one result so far. What a plain addition would make slow or
// inexact goes to a Python DeferredSum: sparse terms, and halves.
class GradientSum {
 public:
  explicit operator bool() const { return plain_.is_valid() || deferred_.is_valid(); }

  void add(nb::object term) {
    static const Primitive &plus = primitive_named("add"), &list_plus = primitive_named("list_add");
    if (is_tensor(term) && !plain_) {
      plain_ = std::move(term);
    } else if (is_tensor(term) && !contains(kHalves, value_of(term).dtype)) {
      plain_ = apply(value_of(term).dtype == DType::kList ? list_plus : plus, {plain_, term});
    } else if (!term.is_none()) {
      if (!deferred_) deferred_ = call_python(hooks.deferred_sum);
      call_method(deferred_, "add", term);
    }
  }

  // Takes over the terms of another sum, without adding up those that it has deferred.
  void absorb(GradientSum other) {
    if (other.plain_) add(std::move(other.plain_));
    if (!deferred_) {
      deferred_ = std::move(other.deferred_);
    } else if (other.deferred_) {
      add(std::move(other.deferred_));
    }
  }

  // A tensor, an IndexedSlices or None. No term may be added afterwards.
  nb::object total() {
    if (deferred_)
      plain_ = call_method(std::exchange(deferred_, {}), "total", plain_ ? plain_ : nb::none());
    return plain_ ? plain_ : nb::none();
  }

 private:
  nb::object plain_, deferred_;
};

struct Visit {
  std::shared_ptr<Node> node;
  GradientSum* sums = nullptr;  // One for each result.
  GradientSum** receivers =
      nullptr;  // One for each operand: null unless a source depends on its gradient.
  bool is_planned = false, is_source = false, leads_to_source = false;
};

// Where each gradient goes. Making it runs no Python code, so no other pass can disturb the marks
// that it leaves in the nodes, and once it is made it needs them no more.
class BackwardPlan {
 public:
  BackwardPlan(const std::vector<Edge>& starts, const std::vector<Edge>& ends) {
    uint64_t oldest_source = UINT64_MAX;
    for (const Edge& end : ends) {
      if (!end) continue;
      visit(end).is_source = true;
      oldest_source = std::min(oldest_source, end.node->order);
    }
    find_steps(starts, oldest_source);
    connect();
    for (const Edge& start : starts) targets.push_back(receiver(start));
    for (const Edge& end : ends) sources.push_back(receiver(end));
  }

  BlockVector<Visit*> steps;  // The nodes between the sources and the targets, oldest first.
  BlockVector<GradientSum*> targets, sources;

 private:
  Visit* find(const Edge& edge) {
    const bool is_known =
        edge && edge.node->visit < visits_.size() && visits_[edge.node->visit].node == edge.node;
    return is_known ? &visits_[edge.node->visit] : nullptr;
  }

  Visit& visit(const Edge& edge) {
    if (Visit* known = find(edge)) return *known;
    edge.node->visit = visits_.size();
    visits_.push_back({edge.node});
    return visits_.back();
  }

  GradientSum* receiver(const Edge& edge) {
    const Visit* found = find(edge);
    return found && (found->is_source || found->leads_to_source) ? found->sums + edge.output
                                                                 : nullptr;
  }

  void find_steps(const std::vector<Edge>& starts, uint64_t oldest_source) {
    BlockVector<const Node*> reached;
    const auto reach = [&](const Edge& edge) {
      if (edge && edge.node->order >= oldest_source && !std::exchange(visit(edge).is_planned, true))
        reached.push_back(edge.node.get());
    };
    for (const Edge& start : starts) reach(start);
    for (size_t i = 0; i < reached.size(); ++i) {
      for (const Node::Operand& operand : reached[i]->operands) reach(operand.origin);
    }
    steps.reserve(reached.size());
    for (auto node = reached.rbegin(); node != reached.rend(); ++node)
      steps.push_back(&visits_[(*node)->visit]);
    std::sort(steps.begin(), steps.end(),
              [](Visit* a, Visit* b) { return a->node->order < b->node->order; });
  }

  void connect() {
    // A watched value has no results, but it has a gradient.
    const auto sums_of = [](const Visit& each) {
      return std::max<size_t>(1, each.node->results.size());
    };
    size_t sums = 0, operands = 0;
    for (const Visit& each : visits_) {
      sums += sums_of(each);
      operands += each.node->operands.size();
    }
    sums_.resize(sums);
    receivers_.resize(operands);
    GradientSum* next_sum = sums_.data();
    for (Visit& each : visits_) each.sums = std::exchange(next_sum, next_sum + sums_of(each));
    GradientSum** next_receiver = receivers_.data();
    for (Visit* step : steps) {
      step->receivers = next_receiver;
      for (const Node::Operand& operand : step->node->operands) {
        *next_receiver = receiver(operand.origin);
        step->leads_to_source |= *next_receiver++ != nullptr;
      }
    }
  }

  BlockVector<Visit> visits_;
  BlockVector<GradientSum> sums_;
  BlockVector<GradientSum*> receivers_;
};

}  // namespace tapeflow
