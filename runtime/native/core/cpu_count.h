#pragma once

#include <string>

namespace tapeflow {

// The CPUs that this process may run on, or fewer if a container grants it the time of fewer.
int available_cpus();

// The smallest CPU quota of this process's cgroups and their parents, rounded up, or INT_MAX.
// `root` is put in front of the paths that Linux has for them.
int cpus_in_quota(const std::string& root);

}  // namespace tapeflow
