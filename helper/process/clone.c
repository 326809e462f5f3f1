#include "helper/process/clone.h"

#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct clone_args, which older headers have without its last members. */
struct clone_request {
    uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
    uint64_t set_tid, set_tid_size, cgroup;
};

#define BORN_IN_CGROUP 0x200000000ULL

/* A child on the caller's stack must not return from a function that the caller will return from
 * too, so the call cannot go through syscall(). A sanitizer cannot follow any of this. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define BORROW_MEMORY (CLONE_VM | CLONE_VFORK)
__attribute__((always_inline)) static inline long call_clone3(struct clone_request *request)
{
    long result = SYS_clone3;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(request), "S"(sizeof *request)
                     : "rcx", "r11", "memory");
    return result;
}
#else
#define BORROW_MEMORY 0
static long call_clone3(struct clone_request *request)
{
    return syscall(SYS_clone3, request, sizeof *request);
}
#endif

/* Apart, so that the child can spoil nothing in this frame that the caller still needs. */
__attribute__((noinline)) static long start(const struct clone_plan *plan,
                                            struct clone_request *request)
{
    long pid = call_clone3(request);
    if (pid == 0) {
        plan->body(plan->context, true);
        _exit(EXIT_FAILURE);
    }
    return pid;
}

/* clone3 needs Linux 5.3, or 5.7 for a cgroup, and a seccomp profile that allows it. */
static pid_t clone_with(const struct clone_plan *plan, uint64_t flags)
{
    struct clone_request request = {.flags = flags, .exit_signal = SIGCHLD};
    if (plan->cgroup >= 0) {
        request.flags |= BORN_IN_CGROUP;
        request.cgroup = (uint64_t)plan->cgroup;
    }
    return (pid_t)start(plan, &request);
}

pid_t clone_child(const struct clone_plan *plan)
{
    pid_t pid = plan->cgroup >= 0 ? clone_with(plan, 0) : -1;
    if (pid < 0)
        pid = fork();
    if (pid == 0) {
        plan->body(plan->context, false);
        _exit(EXIT_FAILURE);
    }
    return pid;
}

pid_t clone_borrowing_memory(const struct clone_plan *plan)
{
    pid_t pid = BORROW_MEMORY != 0 ? clone_with(plan, BORROW_MEMORY) : -1;
    return pid < 0 ? -1 : pid;
}
