// Kernel launches in the driver's terms, and native graphs. Nothing here needs the GIL.
#pragma once

#include <set>
#include <vector>

#include "context.hpp"

namespace anyhip::cuda {

using Offsets = std::vector<unsigned>;

// Few layouts differ, so each is kept for good, and a held launch can outlive its function object.
// The GIL guards the set.
inline const Offsets* intern(const Offsets& offsets) {
  static auto& known = *new std::set<Offsets>;
  return &*known.insert(offsets).first;
}

struct Kernel {
  Handle function;
  Extent extent;
  bool cooperative;
  const char* arguments;  // Borrowed.
  std::size_t size;
  const Offsets* offsets;
};

// The address of each of a kernel's packed arguments, which is how the driver takes them.
class Parameters {
 public:
  explicit Parameters(const Kernel& kernel) {
    if (kernel.offsets->size() > std::size(few_)) {
      many_.resize(kernel.offsets->size());
      list = many_.data();
    }
    void** next = list;
    for (unsigned offset : *kernel.offsets) *next++ = const_cast<char*>(kernel.arguments) + offset;
  }
  Parameters(const Parameters&) = delete;

  void** list = few_;

 private:
  void* few_[32];
  std::vector<void*> many_;
};

inline constexpr LaunchAttribute cooperative{attribute_cooperative, {1}};

// Objects that other libraries' graphs kept alive and have let go of. The driver says so on its own
// thread, which must not wait for the GIL.
inline Spares<void*>& released = *new Spares<void*>;

inline Result keep_with_graph(Context& context, Handle graph, void* object) {
  Current current(context);
  Handle keeper = nullptr;
  const auto release = [](void* each) { released.give_back(each); };
  const Result result = driver.cuUserObjectCreate(&keeper, object, release, 1, user_object_no_sync);
  return result ? result : driver.cuGraphRetainUserObject(graph, keeper, 1, user_object_move);
}

// A graph and, once instantiated, its executable form. A patch names the graph's node.
class Graph {
 public:
  using Nodes = std::vector<Handle>;

  // It takes over `captured`, if that is given.
  Graph(Context& context, Handle captured) : context_(context), graph_(captured) {}
  Graph(const Graph&) = delete;

  // The driver lets launches in flight finish.
  ~Graph() {
    if (forked) return;
    Current current(context_);
    if (executable_) driver.cuGraphExecDestroy(executable_);
    if (graph_) driver.cuGraphDestroy(graph_);
  }

  Result create() {
    Current current(context_);
    return graph_ ? success : driver.cuGraphCreate(&graph_, 0);
  }

  Handle handle() const { return graph_; }

  Result add_empty(Handle* node, const Nodes& after) {
    Current current(context_);
    return driver.cuGraphAddEmptyNode(node, graph_, after.data(), after.size());
  }

  Result add_kernel(Handle* node, const Nodes& after, const Kernel& kernel) {
    Current current(context_);
    const Parameters parameters(kernel);
    const KernelNode fields = describe(kernel, parameters);
    const Result result = driver.cuGraphAddKernelNode(node, graph_, after.data(), after.size(), &fields);
    if (result || !kernel.cooperative) return result;
    return driver.cuGraphKernelNodeSetAttribute(*node, cooperative.id, cooperative.value);
  }

  Result add_copy(Handle* node, const Nodes& after, const CopyBox& box) {
    Current current(context_);
    return driver.cuGraphAddMemcpyNode(node, graph_, after.data(), after.size(), &box, context_.handle);
  }

  Result add_fill(Handle* node, const Nodes& after, const FillBox& box) {
    Current current(context_);
    return driver.cuGraphAddMemsetNode(node, graph_, after.data(), after.size(), &box, context_.handle);
  }

  Result instantiate() {
    Current current(context_);
    return driver.cuGraphInstantiateWithFlags(&executable_, graph_, 0);
  }

  Result patch_kernel(Handle node, const Kernel& kernel) {
    Current current(context_);
    const Parameters parameters(kernel);
    const KernelNode fields = describe(kernel, parameters);
    return driver.cuGraphExecKernelNodeSetParams(executable_, node, &fields);
  }

  Result patch_copy(Handle node, const CopyBox& box) {
    Current current(context_);
    return driver.cuGraphExecMemcpyNodeSetParams(executable_, node, &box, context_.handle);
  }

  Result patch_fill(Handle node, const FillBox& box) {
    Current current(context_);
    return driver.cuGraphExecMemsetNodeSetParams(executable_, node, &box, context_.handle);
  }

  Result enable(Handle node, bool enabled) {
    Current current(context_);
    return driver.cuGraphNodeSetEnabled(executable_, node, enabled);
  }

  Result launch(Handle stream) const { return driver.cuGraphLaunch(executable_, stream); }

 private:
  static KernelNode describe(const Kernel& kernel, const Parameters& parameters) {
    return {kernel.function, kernel.extent, parameters.list, nullptr, nullptr, nullptr};
  }

  Context& context_;
  Handle graph_ = nullptr, executable_ = nullptr;
};

}  // namespace anyhip::cuda
