#include "core/cpu_count.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace tapeflow {

#ifdef __linux__
namespace {

// Empty if the file cannot be read.
std::string text_of(const std::string& path) {
  std::string text;
  if (std::FILE* file = std::fopen(path.c_str(), "re")) {
    for (int letter; (letter = std::fgetc(file)) != EOF;) text += static_cast<char>(letter);
    std::fclose(file);
  }
  return text;
}

// Takes a quota and its period. Without a limit, the quota is "max" or -1.
int cpus_of(const std::string& numbers) {
  char* rest;
  const long long quota = std::strtoll(numbers.c_str(), &rest, 10), period = std::atoll(rest);
  if (quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::min<long long>((quota - 1) / period + 1, INT_MAX));
}

}  // namespace

int cpus_in_quota(const std::string& root) {
  const std::string lines = text_of(root + "/proc/self/cgroup"), mount = root + "/sys/fs/cgroup";
  int cpus = INT_MAX;
  // Each line is "id:controllers:path". Version 2 has one hierarchy, which names no controller.
  for (size_t start = 0, end; (end = lines.find('\n', start)) != lines.npos; start = end + 1) {
    const size_t first = lines.find(':', start) + 1, second = lines.find(':', first);
    if (second >= end) continue;
    const std::string controllers = "," + lines.substr(first, second - first) + ",";
    const bool is_unified = controllers == ",,";
    if (!is_unified && controllers.find(",cpu,") == controllers.npos) continue;
    // A container may see its own group as the top, under a path that names its place outside.
    std::string path = lines.substr(second + 1, end - second - 1) + "/";
    for (size_t slash; (slash = path.rfind('/')) != path.npos;) {
      path.resize(slash);
      const std::string folder = mount + (is_unified ? "" : "/cpu") + path;
      cpus = std::min(cpus, cpus_of(is_unified ? text_of(folder + "/cpu.max")
                                               : text_of(folder + "/cpu.cfs_quota_us") +
                                                     text_of(folder + "/cpu.cfs_period_us")));
    }
  }
  return cpus;
}
#else
int cpus_in_quota(const std::string&) { return INT_MAX; }
#endif

int available_cpus() {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
  return std::clamp(cpus, 1, cpus_in_quota(""));
}

}  // namespace tapeflow
