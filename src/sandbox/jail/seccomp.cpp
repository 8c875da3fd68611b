#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cstddef>

#include "common/error.h"
#include "sandbox/jail/jail.h"

namespace stitch {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
constexpr std::array kOldMetadataCalls{SYS_chmod, SYS_chown,  SYS_lchown,
                                       SYS_utime, SYS_utimes, SYS_futimesat};
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr std::array<int, 0> kOldMetadataCalls{};
#endif
/// This call and the later ones are newer than the list below, and every library can do without them.
constexpr uint32_t kFirstUnknownCall = 451;
/// FS_IOC_UNRESVSP and FS_IOC_UNRESVSP64, which the kernel does not export.
constexpr std::array<uint32_t, 2> kUnreserveRequests{0x40305829, 0x4030582B};

/// A BPF program that allows every system call for which it has no rule.
class Filter {
 public:
  Filter() {
    load(offsetof(seccomp_data, arch));
    jump(BPF_JEQ, kArchitecture, 1, 0);
    finish(SECCOMP_RET_KILL_PROCESS);
    load(offsetof(seccomp_data, nr));
    jump(BPF_JGE, kFirstUnknownCall, 0, 1);
    finish(SECCOMP_RET_ERRNO | ENOSYS);
  }

  /// The call does nothing and gives `error`, which may be 0.
  void refuse(uint32_t call, uint32_t error = EPERM) {
    jump(BPF_JEQ, call, 0, 1);
    finish(SECCOMP_RET_ERRNO | error);
  }

  /// Refuses the call unless the bits `mask` of an argument are one of `allowed`.
  void require(uint32_t call, size_t argument, const std::vector<uint32_t>& allowed, uint32_t mask = ~0U) {
    jump(BPF_JEQ, call, 0, allowed.size() + 4);
    load(offsetof(seccomp_data, args) + argument * sizeof(uint64_t));
    code_.push_back({BPF_ALU | BPF_AND | BPF_K, 0, 0, mask});
    for (size_t i = 0; i < allowed.size(); ++i) jump(BPF_JEQ, allowed[i], allowed.size() - i, 0);
    finish(SECCOMP_RET_ERRNO | EPERM);
    load(offsetof(seccomp_data, nr));
  }

  /// Refuses the call where an argument is `value`.
  void forbid(uint32_t call, size_t argument, uint32_t value) {
    jump(BPF_JEQ, call, 0, 4);
    load(offsetof(seccomp_data, args) + argument * sizeof(uint64_t));
    jump(BPF_JEQ, value, 0, 1);
    finish(SECCOMP_RET_ERRNO | EPERM);
    load(offsetof(seccomp_data, nr));
  }

  void install() {
    finish(SECCOMP_RET_ALLOW);
    const sock_fprog program{static_cast<uint16_t>(code_.size()), code_.data()};
    checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "install the seccomp filter");
  }

 private:
  void load(size_t offset) {
    code_.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<uint32_t>(offset)});
  }
  void finish(uint32_t action) { code_.push_back({BPF_RET | BPF_K, 0, 0, action}); }
  void jump(uint16_t test, uint32_t value, uint8_t if_true, uint8_t if_false) {
    code_.push_back({static_cast<uint16_t>(BPF_JMP | test | BPF_K), if_true, if_false, value});
  }

  std::vector<sock_filter> code_;
};

/// What namespaces would hide and Landlock does not cover: other processes, their sockets, files' metadata.
void stand_in_for_namespaces(Filter& filter) {
  const auto self = static_cast<uint32_t>(getpid());
  for (const int call : {SYS_kill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_prlimit64}) {
    filter.require(call, 0, {0, self});
  }
  for (const int call : {SYS_tkill, SYS_pidfd_send_signal, SYS_setpriority, SYS_ioprio_set, SYS_shmget,
                         SYS_shmat, SYS_shmctl, SYS_msgget, SYS_semget, SYS_mq_open}) {
    filter.refuse(call);
  }
  filter.refuse(SYS_connect, ENOENT);  // CUDA looks for its daemons, and expects this where there are none.
  constexpr uint32_t kTypeBits = 0xF;
  for (const int call : {SYS_socket, SYS_socketpair}) {
    filter.require(call, 1, {SOCK_STREAM, SOCK_SEQPACKET}, kTypeBits);
  }
  // These seem to succeed, since linkers and file copies make them in passing.
  for (const int call : {SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_setxattr,
                         SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr}) {
    filter.refuse(call, 0);
  }
  for (const int call : kOldMetadataCalls) filter.refuse(call, 0);
}

}  // namespace

void filter_system_calls(const Jail& jail) {
  Filter filter;
  std::vector<uint32_t> families{AF_UNIX};  // CUDA listens on one.
  if (jail.for_profiler) families.push_back(AF_INET);
  filter.require(SYS_socket, 0, families);
  filter.require(SYS_clone, 0, {0}, CLONE_NEWUSER | CLONE_PARENT);
  filter.refuse(SYS_clone3, ENOSYS);  // Its flags cannot be read here. The C library then uses clone.
  // All stay in one group. These seem to succeed, since Ninja and nsys insist.
  for (const int call : {SYS_setpgid, SYS_setsid}) filter.refuse(call, 0);
  for (const int call : {SYS_unshare, SYS_setns, SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev,
                         SYS_pidfd_getfd, SYS_io_uring_setup, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd,
                         SYS_keyctl, SYS_add_key, SYS_request_key, SYS_open_by_handle_at, SYS_syslog}) {
    filter.refuse(call);
  }
  // A hole in a memory file would take a page from under the process that shares it.
  filter.require(SYS_fallocate, 1, {0}, FALLOC_FL_PUNCH_HOLE);
  filter.forbid(SYS_madvise, 2, MADV_REMOVE);
  filter.refuse(SYS_process_madvise);
  for (const uint32_t request : kUnreserveRequests) filter.forbid(SYS_ioctl, 1, request);
  if (!jail.for_profiler) {  // With these, a process that we have stopped could have SIGCONT sent to itself.
    filter.refuse(SYS_timer_create);
    filter.forbid(SYS_fcntl, 1, F_SETSIG);
  }
  if (!jail.namespaces) stand_in_for_namespaces(filter);
  filter.install();
}

}  // namespace stitch
